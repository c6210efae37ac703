"""How unlike generated faces are to given photos, as losses. MIPGAN and projection both descend on these."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from synmorph.arrays import Floats, Image
from synmorph.backbones.perceptual import PERCEPTUAL
from synmorph.errors import SynmorphError
from synmorph.faces.alignment import invert, reduction
from synmorph.faces.face import Face, FaceImage
from synmorph.generators.generator import resize
from synmorph.morphing.loss_settings import LossSettings
from synmorph.morphing.ms_ssim import ms_ssim
from synmorph.recognition.network import RecognitionNetwork
from synmorph.toolkit import Toolkit

PERCEPTUAL_SIDE = 256


@dataclass(frozen=True)
class Appearance:
    """A batch of faces as the losses see them."""

    pixels: Tensor
    features: list[Tensor]
    embeddings: Tensor

    def against(self, target: "Appearance") -> Tensor:
        """Return (3, N): the perceptual, identity and MS-SSIM losses."""
        layers = [(a - b).square().mean((1, 2, 3)) for a, b in zip(self.features, target.features, strict=True)]
        identity = 1 - F.cosine_similarity(self.embeddings, target.embeddings)
        return torch.stack([torch.stack(layers).sum(0), identity, 1 - ms_ssim(self.pixels, target.pixels)])


@dataclass(frozen=True)
class LossNetworks:
    """The two networks through which the losses see a face, and the side at which they see it."""

    recogniser: RecognitionNetwork
    perceptual: nn.Module
    size: int

    @classmethod
    def load(cls, toolkit: Toolkit, settings: LossSettings) -> "LossNetworks":
        recogniser = toolkit.recogniser(settings.recogniser)
        if not isinstance(recogniser, RecognitionNetwork):
            raise SynmorphError(f"The recogniser in a loss must give gradients, and {settings.recogniser} gives none.")
        return cls(recogniser, toolkit.load(PERCEPTUAL, settings.perceptual), settings.size)

    def placements(self, parents: Sequence[FaceImage]) -> Floats:
        return np.stack([placement(self.recogniser, parent.image, parent.face, self.size) for parent in parents])

    @torch.no_grad()
    def of_parents(self, parents: Sequence[FaceImage]) -> Appearance:
        """The parents must be framed as the generator frames a face."""
        return self.of(self.recogniser.batch([parent.image for parent in parents]) / 255, self.placements(parents))

    def of(self, images: Tensor, placements: Floats) -> Appearance:
        """`images` are RGB in 0..1."""
        pixels = resize(images, self.size)
        crops = crop(pixels, placements, self.recogniser.size)
        return Appearance(pixels, self.perceptual(resize(pixels, PERCEPTUAL_SIDE)), self.recogniser(crops * 255))


def placement(recogniser: RecognitionNetwork, image: Image, face: Face, side: int) -> Floats:
    """Return the transform from a square image, once it is shrunk to `side`, to its recogniser's crop."""
    ratio = len(image) / side
    enlarge = np.array([[ratio, 0, (ratio - 1) / 2], [0, ratio, (ratio - 1) / 2], [0, 0, 1]])
    return recogniser.transform(image, face) @ enlarge


def crop(images: Tensor, transforms: Floats, side: int) -> Tensor:
    """`warp_crop` with gradients, for a batch of square images."""
    pixels = np.stack([*np.meshgrid(np.arange(side), np.arange(side)), np.ones((side, side))], axis=-1)
    crops = []
    for image, transform in zip(images.split(1), transforms, strict=True):
        factor, transform = reduction(transform)
        image = F.avg_pool2d(image, factor) if factor > 1 else image
        grid = (2 * pixels @ invert(transform).T + 1) / image.shape[-1] - 1
        crops.append(F.grid_sample(image, torch.from_numpy(grid[None]).to(image), align_corners=False))
    return torch.cat(crops)
