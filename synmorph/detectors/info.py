"""`model.json`: what a trained detector is, and how it was made."""

import json
from typing import Any

from pydantic import BaseModel, ConfigDict

from synmorph.io.settings import Share
from synmorph.weights import store

FORMAT = 1
TRUST = "SYNMORPH_TRUSTED_RECOGNISER"
TRUST_DETECTOR = "SYNMORPH_TRUSTED_DETECTOR"
"""These variables name the code that a stored model may run."""


class ModelInfo(BaseModel):
    """Unknown keys are ignored, so that a format can gain some."""

    model_config = ConfigDict(frozen=True, use_attribute_docstrings=True)

    format: int
    synmorph: str
    detector: str
    """A name in DETECTORS, `onnx`, or a user's `package.module:Class`."""
    differential: bool
    settings: dict[str, Any]
    """All of them are stored, so that no later default changes the model."""
    threshold: Share
    """A score at or over this means morph."""
    encoding: str
    models: tuple[str, ...]
    """The store's files that scoring needs."""
    weights_sha256: str
    code_sha256: str | None = None
    """Of the source of a user's class."""
    error_rates: tuple[str, ...] = ()
    """Plain sentences on how often it erred at this threshold, and on what data. The service's page shows them."""
    training: dict[str, Any] = {}

    @property
    def name(self) -> str:
        """The detector's name, followed by a hash of all that decides its answers."""
        code = [self.code_sha256] if self.code_sha256 else []
        decisive = json.dumps([self.settings, self.threshold, self.encoding, *code], sort_keys=True)
        return f"{self.detector}@{store.joint_fingerprint(self.weights_sha256, decisive)[:8]}"
