"""Synthetic face-morphing datasets, their measurement, and morphing attack detectors."""

import os

from synmorph.errors import FailureToAcquire, SynmorphError
from synmorph.version import VERSION as __version__

# Both libraries report home unless told otherwise before their import.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
os.environ.setdefault("OPENVINO_TELEMETRY_OPTOUT", "1")

__all__ = ["FailureToAcquire", "SynmorphError", "__version__"]
