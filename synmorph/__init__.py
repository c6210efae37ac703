"""Synthetic face-morphing datasets, their measurement, and morphing attack detectors."""

import os

import lazy_loader

# Both libraries report home unless told otherwise before their import.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
os.environ.setdefault("OPENVINO_TELEMETRY_OPTOUT", "1")

# The public names are listed in __init__.pyi and loaded on first use, so that this import costs no torch or Ray.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
