"""Moved to `synmorph.detectors.training.fitting`."""

from synmorph.detectors.training.fitting import train_models

__all__ = ["train_models"]
