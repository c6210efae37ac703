"""What a document's photo may go through before a detector sees it, each at a chosen strength. None sees the label."""

import io
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Annotated, Any

import cv2
import numpy as np
import PIL.Image
import PIL.ImageEnhance
import PIL.ImageOps
from pydantic import BeforeValidator, Field

from synmorph.arrays import Image
from synmorph.faces import processing
from synmorph.io.settings import Names, Section

CHIP_SIZE = (413, 531)  # 35 x 45 mm at 300 dpi
SHARPEN_RADIUS = 1.5  # pixels


def _listed(value: Any) -> Any:
    return [value] if isinstance(value, int | float) else value


_ONE_OR_MORE = BeforeValidator(_listed)


class Robustness(Section):
    """The strengths at which each degradation is tried. DEGRADATIONS gives their units."""

    jpeg: Annotated[Names[Annotated[int, Field(ge=1, le=100)]], _ONE_OR_MORE] = ()
    resize: Annotated[Names[Annotated[float, Field(ge=0.02, le=2)]], _ONE_OR_MORE] = ()
    blur: Annotated[Names[Annotated[float, Field(gt=0, le=50)]], _ONE_OR_MORE] = ()
    sharpen: Annotated[Names[Annotated[float, Field(gt=0, le=10)]], _ONE_OR_MORE] = ()
    contrast: Annotated[Names[Annotated[float, Field(gt=0, le=10)]], _ONE_OR_MORE] = ()
    chip: Annotated[Names[Annotated[float, Field(ge=5, le=1000)]], _ONE_OR_MORE] = ()
    print_scan: Annotated[Names[Annotated[int, Field(ge=1, le=10)]], _ONE_OR_MORE] = ()

    def conditions(self) -> Iterator["Condition"]:
        return (Condition(name, strength) for name, strengths in self for strength in strengths)


@dataclass(frozen=True)
class Condition:
    degradation: str
    strength: float

    def __str__(self) -> str:
        return f"{self.degradation}-{self.strength:g}"

    def apply(self, image: Image, rng: np.random.Generator) -> Image:
        return DEGRADATIONS[self.degradation].apply(image, self.strength, rng)


@dataclass(frozen=True)
class Degradation:
    apply: Callable[[Image, float, np.random.Generator], Image]
    unit: str
    """What the strength is."""


def _jpeg(image: Image, quality: float, rng: np.random.Generator) -> Image:
    return _decoded(_encoded(PIL.Image.fromarray(image), int(quality)))


def _resize(image: Image, scale: float, rng: np.random.Generator) -> Image:
    return np.array(PIL.ImageOps.scale(PIL.Image.fromarray(image), scale, PIL.Image.Resampling.LANCZOS))


def _blur(image: Image, sigma: float, rng: np.random.Generator) -> Image:
    return cv2.GaussianBlur(image, None, sigma)


def _sharpen(image: Image, amount: float, rng: np.random.Generator) -> Image:
    return cv2.addWeighted(image, 1 + amount, _blur(image, SHARPEN_RADIUS, rng), -amount, 0)


def _contrast(image: Image, factor: float, rng: np.random.Generator) -> Image:
    return np.array(PIL.ImageEnhance.Contrast(PIL.Image.fromarray(image)).enhance(factor))


def _chip(image: Image, kilobytes: float, rng: np.random.Generator) -> Image:
    """Fit the photo to a passport's format, and keep the best JPEG that is small enough."""
    picture = PIL.ImageOps.fit(PIL.Image.fromarray(image), CHIP_SIZE, PIL.Image.Resampling.LANCZOS)
    for quality in range(95, 0, -5):
        if len(data := _encoded(picture, quality)) <= 1000 * kilobytes:
            break
    return _decoded(data)


def _print_scan(image: Image, passes: float, rng: np.random.Generator) -> Image:
    for _ in range(int(passes)):
        image = processing.print_scan(image, rng)
    return image


def _encoded(picture: PIL.Image.Image, quality: int) -> bytes:
    picture.save(file := io.BytesIO(), "JPEG", quality=quality, optimize=True)
    return file.getvalue()


def _decoded(data: bytes) -> Image:
    return np.array(PIL.Image.open(io.BytesIO(data)))


DEGRADATIONS = {
    "jpeg": Degradation(_jpeg, "JPEG quality"),
    "resize": Degradation(_resize, "scale"),
    "blur": Degradation(_blur, "Gaussian blur (sigma, px)"),
    "sharpen": Degradation(_sharpen, "unsharp mask (amount)"),
    "contrast": Degradation(_contrast, "contrast (factor)"),
    "chip": Degradation(_chip, f"{CHIP_SIZE[0]} x {CHIP_SIZE[1]} px JPEG (kB)"),
    "print_scan": Degradation(_print_scan, "simulated print-scans"),
}
