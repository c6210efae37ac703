"""What happens to photos besides morphing: cameras, editors, printers and codecs. Each draws its own strength."""

from collections.abc import Callable, Collection

import cv2
import numpy as np

from synmorph.arrays import Image

Process = Callable[[Image, np.random.Generator], Image]

_LEVELS = np.linspace(0, 1, 256)[:, None]


def tone(image: Image, rng: np.random.Generator) -> Image:
    """Exposure, gamma and a colour cast."""
    gain = rng.uniform(0.85, 1.15) * rng.uniform(0.95, 1.05, 3)
    return _map_levels(image, gain * _LEVELS ** rng.uniform(0.8, 1.25))


def print_scan(image: Image, rng: np.random.Generator) -> Image:
    """A simulation: the ink spreads, paper has less range than a screen, and the scanner adds grain and blur."""
    sigma = (len(image) / 224) ** 0.5 * rng.uniform(0.4, 0.8)
    black, white = rng.uniform(0.03, 0.1), rng.uniform(0.88, 1, 3)
    curves = black + (white - black) * _LEVELS ** rng.uniform(0.7, 1)
    printed = _map_levels(cv2.GaussianBlur(image, None, sigma), curves)
    return cv2.GaussianBlur(grain(printed, rng, rng.uniform(2, 7)), None, sigma)


def resize(image: Image, rng: np.random.Generator, smallest: float = 0.5) -> Image:
    """Down, and up again."""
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
    """An unsharp mask."""
    amount = rng.uniform(0.3, 1.2)
    return cv2.addWeighted(image, 1 + amount, cv2.GaussianBlur(image, None, rng.uniform(0.8, 2)), -amount, 0)


def retouch(image: Image, rng: np.random.Generator) -> Image:
    """A beauty filter: it evens out skin, and leaves edges alone."""
    amount = rng.uniform(0.4, 0.9)
    return cv2.addWeighted(image, 1 - amount, cv2.bilateralFilter(image, 9, rng.uniform(15, 35), 4), amount, 0)


def grain(image: Image, rng: np.random.Generator, deviation: float | None = None) -> Image:
    """A sensor's noise."""
    noise = rng.standard_normal(image.shape[:2], np.float32) * np.float32(deviation or rng.uniform(1, 6))
    return cv2.add(image, cv2.merge([noise] * 3), dtype=cv2.CV_8U)


def gate(image: Image, rng: np.random.Generator) -> Image:
    """A live capture: uneven light, a little motion, fewer pixels, a small sensor and a codec."""
    height, width = image.shape[:2]
    across, down = rng.uniform(-0.25, 0.25, 2)
    light = 1 + np.add.outer(np.linspace(-down, down, height), np.linspace(-across, across, width))
    lit = _to_image(tone(image, rng) * light[..., None].astype(np.float32))
    moved = cv2.blur(lit, rng.integers(1, max(height // 150, 2), 2, endpoint=True).tolist())
    return jpeg(grain(resize(moved, rng, smallest=0.25), rng), rng)


FINISHES: dict[str, Process] = {
    "resampled": resize,
    "smoothed": smooth,
    "recompressed": jpeg,
    "retouched": retouch,
    "sharpened": sharpen,
    "print-scan": print_scan,
}
"""What a document's photo may go through, by its name in the manifest. Controls and varied morphs share these."""


def medium_after(medium: str, steps: Collection[str]) -> str:
    """Return the manifest's `medium` of an image that has gone through these steps."""
    return "print-scan" if "print-scan" in steps else medium


def _to_image(levels: np.ndarray) -> Image:
    return np.rint(levels).clip(0, 255).astype(np.uint8)


def _map_levels(image: Image, curves: np.ndarray) -> Image:
    return cv2.LUT(image, _to_image(curves * 255)[None])
