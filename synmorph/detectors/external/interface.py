"""What an ONNX file and a Python class have in common: they take crops of faces, and give a score for each."""

from typing import Any, Literal, Self

import cv2
import numpy as np
from pydantic import PositiveFloat, model_validator
from scipy.special import expit, softmax

from synmorph.arrays import Floats, Image
from synmorph.detectors.detector import Detector, require_probe
from synmorph.errors import SynmorphError
from synmorph.faces.aligned_crop import Size, Zoom, aligned_crop
from synmorph.faces.alignment import warp_crop
from synmorph.faces.face import FaceImage
from synmorph.io.settings import Section

ROUNDING = 1e-5  # by which a score may lie outside 0 to 1


class Interface(Section):
    """How the faces are cropped and scaled for the detector, and how its output is read."""

    size: Size = 224
    crop: Literal["aligned", "box", "whole"] = "aligned"
    """`box` is the unrotated square around the landmarks, and `whole` is the whole photo, resized."""
    zoom: Zoom = 1
    colour: Literal["rgb", "bgr"] = "rgb"
    scale: Literal[1, 255] = 1
    """The value of white. `mean` is then subtracted, and the result is divided by `deviation`."""
    mean: float | tuple[float, float, float] = 0
    deviation: PositiveFloat | tuple[PositiveFloat, PositiveFloat, PositiveFloat] = 1
    output: Literal["score", "logit", "probabilities", "logits"] = "score"
    """One score or logit for each face, or one probability or logit for each class."""
    morph_label: Literal[0, 1] = 1
    """With 0, a low output or the first class means morph."""

    @model_validator(mode="after")
    def _mean_fits_scale(self) -> Self:
        if np.max(self.mean) > self.scale:
            raise ValueError(f"mean is over {self.scale}, the value of white; for pixels of 0 to 255, set scale to 255")
        return self


class ExternalDetector(Detector):
    """Its inputs are uint8 crops: (N, size, size, 3), or (N, 2, size, size, 3) for images with their probes."""

    title: str
    """What messages call it."""

    @property
    def encoding(self) -> str:
        kind = "crops" if self.settings.crop == "aligned" else f"{self.settings.crop}-crops"
        return f"{'paired-' if self.differential else ''}{kind}-{self.settings.size}-{self.settings.zoom:g}"

    @property
    def cache_name(self) -> str:
        """The crops are synmorph's own, so all detectors that take the same ones share them."""
        return self.encoding

    def prepare(self, image: FaceImage, probe: FaceImage | None) -> np.ndarray:
        if self.differential:
            return np.stack([self.crop(image), self.crop(require_probe(probe))])
        return self.crop(image)

    def arguments(self, inputs: np.ndarray) -> list[Floats]:
        """Return the faces, and then any probes, as the model takes them: (N, 3, size, size) in float32."""
        settings = self.settings
        pixels = inputs[..., :: 1 if settings.colour == "rgb" else -1] / np.float32(255 / settings.scale)
        pixels = (pixels - np.float32(settings.mean)) / np.float32(settings.deviation)
        each = pixels.swapaxes(0, 1) if self.differential else [pixels]
        return [np.ascontiguousarray(faces.transpose(0, 3, 1, 2)) for faces in each]

    def try_out(self) -> None:
        """Score two grey crops, so that a model that does not fit its interface fails before any work is done."""
        size = self.settings.size
        self.embed(np.full((2, 2, size, size, 3) if self.differential else (2, size, size, 3), 128, np.uint8))

    def decide(self, vectors: Floats) -> Floats:
        return vectors[:, 0]

    def crop(self, photo: FaceImage) -> Image:
        size, zoom = self.settings.size, self.settings.zoom
        if self.settings.crop == "aligned":
            return aligned_crop(photo, size, zoom)
        if self.settings.crop == "whole":
            return cv2.resize(photo.image, (size, size), interpolation=cv2.INTER_AREA)
        low, high = photo.face.box.reshape(2, 2)
        scale = zoom * size / (high - low).max()
        transform = np.column_stack([scale * np.eye(2), (size - 1 - scale * (low + high)) / 2])
        return warp_crop(photo.image, transform, (size, size), cv2.BORDER_REFLECT_101)

    def scores(self, outputs: Any, count: int) -> Floats:
        """Turn the model's own output for `count` faces into scores, or say why it does not fit the interface."""
        if outputs is None:
            raise SynmorphError(f"{self.title} returned no scores.")
        kind, values = self.settings.output, np.asarray(outputs, float)
        by_class = kind in ("probabilities", "logits")
        rows = values.reshape(count, -1) if values.shape[:1] == (count,) or count == 1 else None
        if rows is None or not rows.size or by_class != (rows.shape[1] > 1):
            raise SynmorphError(
                f"{self.title} gave an output of shape {values.shape} for {count} faces, which does not fit "
                f'the output "{kind}". "score" and "logit" are one value for each face, and "probabilities" and '
                '"logits" are one for each class.'
            )
        rows = expit(rows) if kind == "logit" else softmax(rows, axis=1) if kind == "logits" else rows
        if (outside := ~(np.abs(rows - 0.5) <= 0.5 + ROUNDING)).any():
            raise SynmorphError(
                f"{self.title} gave {rows[outside][0]:.4g}, but a score lies from 0 to 1. "
                f'If it gives logits, set its output to "{"logits" if by_class else "logit"}".'
            )
        if by_class:  # every class but the bona fide one is a kind of morph
            return (1 - rows[:, 1 - self.settings.morph_label]).clip(0, 1)
        return (rows[:, 0] if self.settings.morph_label else 1 - rows[:, 0]).clip(0, 1)
