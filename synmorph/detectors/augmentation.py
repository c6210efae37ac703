"""Random changes to a training crop. They never see its label, so both classes get them alike."""

import cv2
import numpy as np

from synmorph.arrays import Image
from synmorph.config import Share
from synmorph.settings import Section

MAX_SHIFT = 1 / 16  # of the side
_LEVELS = np.linspace(0, 1, 256)[:, None]


class Augmentation(Section):
    """The chance of each change."""

    flip: Share = 0.5
    shift: Share = 1
    tone: Share = 0.2
    print_scan: Share = 0.02
    resize: Share = 0.05
    jpeg: Share = 0.1

    def apply(self, crop: Image, rng: np.random.Generator) -> Image:
        for change in (flip, shift, tone, print_scan, resize, jpeg):
            if rng.random() < getattr(self, change.__name__):
                crop = change(crop, rng)
        return crop


def flip(crop: Image, rng: np.random.Generator) -> Image:
    return cv2.flip(crop, 1)


def shift(crop: Image, rng: np.random.Generator) -> Image:
    """By whole pixels, since interpolation smooths skin just as morphing does."""
    side, pad = len(crop), round(len(crop) * MAX_SHIFT)
    left, top = rng.integers(0, 2 * pad, 2, endpoint=True)
    return cv2.copyMakeBorder(crop, pad, pad, pad, pad, cv2.BORDER_REFLECT_101)[top : top + side, left : left + side]


def tone(crop: Image, rng: np.random.Generator) -> Image:
    """Exposure, gamma and a colour cast."""
    gain = rng.uniform(0.85, 1.15) * rng.uniform(0.95, 1.05, 3)
    return _map_levels(crop, gain * _LEVELS ** rng.uniform(0.8, 1.25))


def print_scan(crop: Image, rng: np.random.Generator) -> Image:
    """A simulation: the ink spreads, paper has less range than a screen, and the scanner adds grain and blur."""
    sigma, black, white = len(crop) / 224 * rng.uniform(0.4, 0.8), rng.uniform(0.03, 0.1), rng.uniform(0.88, 1, 3)
    printed = _map_levels(cv2.GaussianBlur(crop, None, sigma), black + (white - black) * _LEVELS ** rng.uniform(0.7, 1))
    grain = rng.standard_normal((*crop.shape[:2], 1), np.float32) * np.float32(rng.uniform(2, 7))
    return np.rint(cv2.GaussianBlur(printed + grain, None, sigma)).clip(0, 255).astype(np.uint8)


def resize(crop: Image, rng: np.random.Generator) -> Image:
    side = round(len(crop) * rng.uniform(0.5, 1))
    small = cv2.resize(crop, (side, side), interpolation=cv2.INTER_AREA)
    return cv2.resize(small, crop.shape[:2], interpolation=cv2.INTER_CUBIC)


def jpeg(crop: Image, rng: np.random.Generator) -> Image:
    quality = int(rng.integers(50, 96))
    data = cv2.imencode(".jpg", cv2.cvtColor(crop, cv2.COLOR_RGB2BGR), [cv2.IMWRITE_JPEG_QUALITY, quality])[1]
    return cv2.imdecode(data, cv2.IMREAD_COLOR_RGB)


def _map_levels(crop: Image, curves: np.ndarray) -> Image:
    return cv2.LUT(crop, np.rint(curves.clip(0, 1) * 255).astype(np.uint8)[None])
