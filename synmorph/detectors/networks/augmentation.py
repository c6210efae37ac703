"""Random changes to a training crop. They never see its label, so both classes get them alike."""

import cv2
import numpy as np

from synmorph.arrays import Image
from synmorph.faces.processing import grain, jpeg, print_scan, resize, sharpen, smooth, tone
from synmorph.io.settings import Section, Share

MAX_SHIFT = 1 / 16  # of the side


class Augmentation(Section):
    """The chance of each change."""

    flip: Share = 0.5
    shift: Share = 1
    tone: Share = 0.2
    smooth: Share = 0
    sharpen: Share = 0
    grain: Share = 0
    print_scan: Share = 0.02
    resize: Share = 0.05
    jpeg: Share = 0.1

    def apply(self, crop: Image, rng: np.random.Generator) -> Image:
        for change in (flip, shift, tone, smooth, sharpen, grain, print_scan, resize, jpeg):
            if rng.random() < getattr(self, change.__name__):
                crop = change(crop, rng)
        return crop


def flip(crop: Image, rng: np.random.Generator) -> Image:
    return cv2.flip(crop, 1)


def shift(crop: Image, rng: np.random.Generator) -> Image:
    """Move the crop by whole pixels, since interpolation would smooth the skin just as morphing does."""
    side, pad = len(crop), round(len(crop) * MAX_SHIFT)
    left, top = rng.integers(0, 2 * pad, 2, endpoint=True)
    return cv2.copyMakeBorder(crop, pad, pad, pad, pad, cv2.BORDER_REFLECT_101)[top : top + side, left : left + side]
