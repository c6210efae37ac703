"""Simulate what cameras, editors, printers and codecs do to photos. Each function draws its own strength."""

from collections.abc import Callable, Collection
from statistics import NormalDist

import cv2
import numpy as np

from synmorph.arrays import Image
from synmorph.faces.alignment import shrink

Process = Callable[[Image, np.random.Generator], Image]

_LEVELS = np.linspace(0, 1, 256)[:, None]
_NORMAL_QUANTILES = np.array([NormalDist().inv_cdf((level + 0.5) / 256) for level in range(256)])


def tone(image: Image, rng: np.random.Generator) -> Image:
    """Change the exposure and the gamma, and add a colour cast."""
    return _map_levels(image, _tone_curves(rng))


def print_scan(image: Image, rng: np.random.Generator) -> Image:
    """Simulate a scanned print: the ink spreads, paper has less range, and the scanner adds grain and blur."""
    sigma = (len(image) / 224) ** 0.5 * rng.uniform(0.4, 0.8)
    black, white = rng.uniform(0.03, 0.1), rng.uniform(0.88, 1, 3)
    curves = black + (white - black) * _LEVELS ** rng.uniform(0.7, 1)
    printed = _map_levels(cv2.GaussianBlur(image, None, sigma), curves)
    return cv2.GaussianBlur(grain(printed, rng, rng.uniform(2, 7)), None, sigma)


def resize(image: Image, rng: np.random.Generator, smallest: float = 0.5) -> Image:
    """Shrink the image and enlarge it again, which loses detail."""
    scale = rng.uniform(smallest, 1)
    small = cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    return cv2.resize(small, image.shape[1::-1], interpolation=cv2.INTER_CUBIC)


def jpeg(image: Image, rng: np.random.Generator) -> Image:
    quality = int(rng.integers(50, 96))
    data = cv2.imencode(".jpg", cv2.cvtColor(image, cv2.COLOR_RGB2BGR), [cv2.IMWRITE_JPEG_QUALITY, quality])[1]
    return cv2.imdecode(data, cv2.IMREAD_COLOR_RGB)


def smooth(image: Image, rng: np.random.Generator) -> Image:
    return cv2.GaussianBlur(image, None, rng.uniform(0.5, 1.5))


def sharpen(image: Image, rng: np.random.Generator) -> Image:
    """Sharpen the image with an unsharp mask."""
    amount = rng.uniform(0.3, 1.2)
    return cv2.addWeighted(image, 1 + amount, cv2.GaussianBlur(image, None, rng.uniform(0.8, 2)), -amount, 0)


def retouch(image: Image, rng: np.random.Generator) -> Image:
    """Apply a beauty filter, which evens out skin and leaves edges alone."""
    amount = rng.uniform(0.4, 0.9)
    return cv2.addWeighted(image, 1 - amount, cv2.bilateralFilter(image, 9, rng.uniform(15, 35), 4), amount, 0)


def grain(image: Image, rng: np.random.Generator, deviation: float | None = None) -> Image:
    """Add a sensor's noise, which is the same in all three channels."""
    noise = rng.standard_normal(image.shape[:2], np.float32) * np.float32(deviation or rng.uniform(1, 6))
    return cv2.add(image, cv2.merge([noise] * 3), dtype=cv2.CV_8U)


def gate(image: Image, rng: np.random.Generator) -> Image:
    """Simulate a border gate's camera: uneven light, a little motion, fewer pixels, a sensor's noise and JPEG."""
    height, width = image.shape[:2]
    across, down = rng.uniform(-0.25, 0.25, 2)
    curves = _tone_curves(rng)
    moved = cv2.blur(image, rng.integers(1, max(height // 150, 2), 2, endpoint=True).tolist())
    scale = rng.uniform(0.25, 1)
    # Light and tone are applied to the sensor's fewer pixels, where they cost less.
    size = (max(round(scale * width), 1), max(round(scale * height), 1))
    small = cv2.resize(shrink(moved, 2 if scale < 0.5 else 1), size, interpolation=cv2.INTER_LINEAR)
    light = np.add.outer(
        np.linspace(1 - down, 1 + down, size[1], dtype=np.float32),
        np.linspace(-across, across, size[0], dtype=np.float32).repeat(3),
    )
    lit = cv2.multiply(_map_levels(small, curves), light.reshape(small.shape), dtype=cv2.CV_8U)
    return jpeg(_quick_grain(cv2.resize(lit, (width, height), interpolation=cv2.INTER_CUBIC), rng), rng)


FINISHES: dict[str, Process] = {
    "resampled": resize,
    "smoothed": smooth,
    "recompressed": jpeg,
    "retouched": retouch,
    "sharpened": sharpen,
    "print-scan": print_scan,
}
"""A finish is a last step that a document's photo may go through. Controls and varied morphs share these."""


def medium_after(medium: str, steps: Collection[str]) -> str:
    """Return the manifest's `medium` of an image that has gone through these steps."""
    return "print-scan" if "print-scan" in steps else medium


def _tone_curves(rng: np.random.Generator) -> np.ndarray:
    gain = rng.uniform(0.85, 1.15) * rng.uniform(0.95, 1.05, 3)
    return gain * _LEVELS ** rng.uniform(0.8, 1.25)


def _quick_grain(image: Image, rng: np.random.Generator) -> Image:
    """Add the same kind of noise as `grain`, by looking up random bytes among a normal distribution's quantiles."""
    levels = np.rint(_NORMAL_QUANTILES * rng.uniform(1, 6))
    height, width = image.shape[:2]
    draws = rng.bit_generator.random_raw(height * width // 8 + 1).view(np.uint8)[: height * width]
    noise = cv2.LUT(draws.reshape(height, width), _to_image(128 + levels))
    return cv2.addWeighted(image, 1, cv2.cvtColor(noise, cv2.COLOR_GRAY2RGB), 1, -128)


def _to_image(levels: np.ndarray) -> Image:
    return np.rint(levels).clip(0, 255).astype(np.uint8)


def _map_levels(image: Image, curves: np.ndarray) -> Image:
    return cv2.LUT(image, _to_image(curves * 255)[None])
