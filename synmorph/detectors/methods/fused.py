"""The face distance, weighed together with a `texture` model's reading of the image.

Look-alikes defeat the first and careful retouching the second, so they seldom fail on the same morph.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from pydantic import PositiveFloat

from synmorph.arrays import Floats
from synmorph.detectors.detector import Arrays, Examples, History
from synmorph.detectors.methods.distance import Comparison, Distance
from synmorph.detectors.methods.linear import linear_scores
from synmorph.detectors.methods.texture import Texture, texture_encoding, traits_of
from synmorph.detectors.model import SHIPPED, load_model, read_model_info
from synmorph.errors import SynmorphError
from synmorph.faces.face import FaceImage
from synmorph.io.folder import Folder

FLOOR = 0.05
"""Under the distance's log. A very close probe proves much, and a far one little: gates take poor photos."""
EVEN = 0.35  # the distance that says nothing either way
NO_MATCH, STEEPNESS = 0.6, 8  # beyond this the photo shows someone else, and no texture makes it bona fide


class Fusion(Comparison):
    texture: str | None = None
    """A trained `texture` model, whose weights are copied. By default the shipped one."""
    weight: PositiveFloat = 5
    """Of the distance's log, beside the texture's logit. A fitted one is too large: it trusts one kind of probe."""


class Fused(Distance):
    """Its inputs are the distance and then the image's texture traits."""

    Settings = Fusion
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
        return super().prepare(image, probe), traits_of(self.toolkit, image)

    def encode(self, prepared: Sequence[Any]) -> Floats:
        crops, traits = zip(*prepared, strict=True)
        return np.hstack([super().embed(super().encode(crops)), traits])

    def fit(self, train: Examples, dev: Examples, seed: int, scratch: Folder) -> tuple[Arrays, History]:
        texture = load_model(self.settings.texture or SHIPPED[False], self.toolkit).detector
        normal, copied = np.array([self.settings.weight, 1.0]), texture.arrays
        return {"texture": copied["normal"], "normal": normal, "intercept": copied["intercept"]}, []

    def embed(self, inputs: Floats) -> Floats:
        distance, traits = inputs[:, 0], inputs[:, 1:]
        apart = np.log((distance + FLOOR) / (EVEN + FLOOR)) + STEEPNESS * (distance - NO_MATCH).clip(0)
        return np.column_stack([apart, traits @ self.arrays["texture"]])

    def decide(self, vectors: Floats) -> Floats:
        return linear_scores(vectors, self.arrays)
