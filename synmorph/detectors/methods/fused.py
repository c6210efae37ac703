"""A differential detector: a weighted sum of the log of the face distance and of a `texture` model's logit.

Look-alikes defeat the distance and careful retouching defeats the texture, so they seldom fail on the same morph.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from pydantic import PositiveFloat

from synmorph.arrays import Floats
from synmorph.detectors.detector import Arrays, Examples, History
from synmorph.detectors.methods.distance import Distance, DistanceSettings
from synmorph.detectors.methods.linear import linear_scores
from synmorph.detectors.methods.texture import Texture, photo_features, texture_encoding
from synmorph.detectors.model import SHIPPED, load_model, read_model_info
from synmorph.errors import SynmorphError
from synmorph.faces.face import FaceImage
from synmorph.io.folder import Folder

FLOOR = 0.05
"""This is added to the distance before its log is taken. The log is used because a very close probe proves much,
and a far one little: gates take poor photos."""
NEUTRAL = 0.35  # the distance that says nothing either way
NO_MATCH, STEEPNESS = 0.6, 8  # beyond this the photo shows someone else, and no texture makes it bona fide


class FusedSettings(DistanceSettings):
    texture: str | None = None
    """A trained `texture` model, whose weights are copied. By default the shipped one."""
    weight: PositiveFloat = 5
    """The weight of the distance's log, where the texture's logit has 1. A fitted one trusts one kind of probe."""


class Fused(Distance):
    """Its inputs are the distance and then the image's texture features."""

    Settings = FusedSettings
    compares_originals = False

    @property
    def encoding(self) -> str:
        return f"fused-{texture_encoding()}-{self.recogniser.fingerprint}"

    @property
    def models(self) -> tuple[str, ...]:
        return (*super().models, *Texture.models)

    @property
    def origin(self) -> str:
        info = read_model_info(self.settings.texture or SHIPPED[False])
        if info.detector != "texture":
            raise SynmorphError(f"The setting texture names a {info.detector} model. It needs a texture model.")
        return info.weights_sha256

    def prepare(self, image: FaceImage, probe: FaceImage | None) -> Any:
        return super().prepare(image, probe), photo_features(self.toolkit, image)

    def encode(self, prepared: Sequence[Any]) -> Floats:
        crops, features = zip(*prepared, strict=True)
        return np.hstack([super().embed(super().encode(crops)), features])

    def fit(self, train: Examples, dev: Examples, seed: int, scratch: Folder) -> tuple[Arrays, History]:
        texture = load_model(self.settings.texture or SHIPPED[False], self.toolkit).detector
        normal, copied = np.array([self.settings.weight, 1.0]), texture.arrays
        return {"texture": copied["normal"], "normal": normal, "intercept": copied["intercept"]}, []

    def embed(self, inputs: Floats) -> Floats:
        distance, features = inputs[:, 0], inputs[:, 1:]
        distance_term = np.log((distance + FLOOR) / (NEUTRAL + FLOOR)) + STEEPNESS * (distance - NO_MATCH).clip(0)
        return np.column_stack([distance_term, features @ self.arrays["texture"]])

    def decide(self, vectors: Floats) -> Floats:
        return linear_scores(vectors, self.arrays)
