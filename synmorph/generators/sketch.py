"""Approximate a generator near one latent, for gradient steps. Such an approximation is called a sketch.

A generator's last blocks are most of its work. A sketch replaces them by a linear head, which is fitted to one image.
"""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

SIDE = 256
SAMPLES = 64  # across an image, for the fit


class Window(NamedTuple):
    """A part of a square map, given by its margins in 32nds of the side."""

    left: int = 0
    right: int = 0
    top: int = 0
    bottom: int = 0

    def margins(self, side: int) -> list[int]:
        return [margin * side // 32 for margin in self]

    def cut(self, maps: Tensor) -> Tensor:
        left, right, top, bottom = self.margins(side := maps.shape[-1])
        return maps[..., top : side - bottom, left : side - right]


def fit_head(features: Tensor, images: Tensor, window: Window) -> Callable[[Tensor], Tensor]:
    """Return a function from a window's features to whole images. What it cannot explain stays as in `images`."""
    target = window.cut(images)
    ratio = target.shape[-1] // features.shape[-1]
    heads = _least_squares(features, F.pixel_unshuffle(target, ratio), SIDE // ratio // SAMPLES).to(features.dtype)

    def predict(features: Tensor) -> Tensor:
        pixels = features.permute(0, 2, 3, 1).flatten(1, 2) @ heads
        return F.pad(F.pixel_shuffle(pixels.float().mT.unflatten(2, features.shape[2:]), ratio), window.margins(SIDE))

    rest = images - predict(features)
    return lambda features: rest + predict(features)


def _least_squares(features: Tensor, pixels: Tensor, stride: int) -> Tensor:
    """Return for each image the (channels, outputs) matrix that best gives its pixels from its features."""
    x, y = (maps[..., ::stride, ::stride].flatten(2).float() for maps in (features, pixels))
    x = x - x.mean(2, keepdim=True)
    gram = x @ x.mT
    ridge = 1e-2 * gram.diagonal(dim1=1, dim2=2).mean(1)[:, None, None] * torch.eye(x.shape[1], device=x.device)
    return torch.linalg.solve(gram + ridge, x @ y.mT)
