"""Find a detector by its name: one in DETECTORS, or a user's own `package.module:Class`."""

from collections.abc import Mapping
from typing import Any

from synmorph.detectors.detector import Detector
from synmorph.detectors.user_code import UserCode, is_class_name
from synmorph.errors import SynmorphError
from synmorph.io.settings import merge, validate
from synmorph.runtime.catalogue import Catalogue, Entry
from synmorph.toolkit import Toolkit

DETECTORS: Catalogue[Detector] = Catalogue(
    "detector",
    {
        "texture": Entry("synmorph.detectors.methods.texture:Texture"),
        "fused": Entry("synmorph.detectors.methods.fused:Fused"),
        "siamese": Entry("synmorph.detectors.methods.siamese:Siamese"),
        "morphhrnet": Entry("synmorph.detectors.methods.classifier:MorphHRNet"),
        "xception": Entry("synmorph.detectors.methods.classifier:Xception"),
        "ddfr": Entry("synmorph.detectors.methods.ddfr:Ddfr"),
        "lmfd": Entry("synmorph.detectors.methods.lmfd:Lmfd"),
        "distance": Entry("synmorph.detectors.methods.distance:Distance"),
    },
)


def make_detector(name: str, settings: Mapping[str, Any], toolkit: Toolkit) -> Detector:
    """Return an untrained detector. No network is built or read until it is needed."""
    return configure(detector_class(name), settings, toolkit)


def detector_class(name: str) -> type[Detector]:
    """Return the class of a detector that can be trained. A user's class is imported, which runs its module."""
    if not is_class_name(name):
        return DETECTORS.target(name)
    if not (kind := adapted_class(UserCode.find(name))).trainable:
        raise SynmorphError(
            f"{name} cannot be trained, because it has no method fit(self, batches). "
            "To use it as it is, name it as the model."
        )
    return kind


def adapted_class(code: UserCode) -> type[Detector]:
    """Return the `Detector` class that runs a user's class."""
    from synmorph.detectors.external.python_class import adapt  # it imports torch

    return adapt(code)


def configure(kind: type[Detector], settings: Mapping[str, Any], toolkit: Toolkit) -> Detector:
    """Check the settings, and make a detector of this class with them."""
    return kind(toolkit, validate(kind.Settings, merge(kind.defaults, settings) if kind.defaults else settings))
