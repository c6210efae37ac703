"""Compare a photo with its probe, to tell whether they show one person."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from synmorph.arrays import Floats, Image
from synmorph.detectors.scoring.verdicts import Comparison
from synmorph.faces.face import FaceImage
from synmorph.recognition.operating_points import read_thresholds
from synmorph.recognition.protocol import Recogniser, distance
from synmorph.toolkit import Toolkit

RECOGNISER = "sface"
"""It decides, at its shipped threshold, whether a photo and a probe show one person."""


class RememberingRecogniser:
    """A recogniser that embeds each distinct crop only once, until it is told to forget."""

    def __init__(self, recogniser: Recogniser) -> None:
        self.recogniser, self.known = recogniser, dict[bytes, Floats]()

    def __getattr__(self, name: str) -> Any:
        return getattr(self.recogniser, name)

    def embed(self, crops: Sequence[Image]) -> Floats:
        keys = [crop.tobytes() for crop in crops]
        if new := {key: crop for key, crop in zip(keys, crops, strict=True) if key not in self.known}:
            self.known.update(zip(new, self.recogniser.embed(list(new.values())), strict=True))
        return np.stack([self.known[key] for key in keys])


class IdentityCheck(Toolkit):
    """It is also the toolkit that a differential detector is given, so that the two never embed one face twice."""

    def __init__(self, toolkit: Toolkit) -> None:
        super().__init__(toolkit.device)
        self.once = toolkit.once  # type: ignore[method-assign]
        self.shared: Any = RememberingRecogniser(toolkit.recogniser(RECOGNISER))
        self.limit = read_thresholds()[RECOGNISER].distance

    def recogniser(self, name: str) -> Recogniser:
        return self.shared if name == RECOGNISER else super().recogniser(name)

    def crops(self, image: FaceImage, probe: FaceImage) -> list[Image]:
        return [self.shared.crop(one.image, one.face) for one in (image, probe)]

    def compare(self, pairs: Sequence[list[Image]]) -> list[Comparison]:
        """Compare each pair of `crops`, and then forget the batch's embeddings."""
        embeddings = self.shared.embed([crop for pair in pairs for crop in pair])
        self.shared.known.clear()
        distances = distance(embeddings[::2], embeddings[1::2], self.shared.metric)
        return [Comparison(value, self.limit) for value in distances.tolist()]
