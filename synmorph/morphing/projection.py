"""Find the latent whose face is most like a photo's."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from synmorph.faces.face import FaceImage
from synmorph.generators.catalogue import GENERATORS
from synmorph.morphing.framing import framed
from synmorph.morphing.loss_settings import LossSettings
from synmorph.toolkit import Models, Toolkit

if TYPE_CHECKING:
    from torch import Tensor

    from synmorph.morphing.descent import Loss
    from synmorph.morphing.losses import LossNetworks

LEARNING_RATE = 0.06
PIXEL_WEIGHT, IDENTITY_WEIGHT, PRIOR_WEIGHT = 2, 1.5, 1  # beside 1 for MS-SSIM


@dataclass(frozen=True)
class Projection:
    steps: int
    settings: LossSettings
    named: Models
    """It uses the generator and the directions that are named here."""

    @property
    def models(self) -> tuple[str, ...]:
        """The names of the store's files that it needs."""
        return (*GENERATORS[self.named.generator].models, *self.settings.models)

    def project(self, toolkit: Toolkit, photos: Sequence[FaceImage]) -> list[FaceImage]:
        """Return the photos in the generator's framing, each with its latent."""
        # These import torch, which planning a build does without.
        from synmorph.morphing.descent import descend
        from synmorph.morphing.losses import LossNetworks
        from synmorph.runtime.devices import in_batches

        generator, networks = toolkit.generator(self.named.generator), LossNetworks.load(toolkit, self.settings)
        rates = (LEARNING_RATE * np.cos(np.linspace(0, np.pi / 2, self.steps, endpoint=False))).tolist()

        def optimise(batch: Sequence[FaceImage]) -> list[FaceImage]:
            faces = [framed(photo, generator.resolution) for photo in batch]
            start = np.tile(toolkit.directions(self.named).mean, (len(faces), 1))
            loss = _objective(networks, self.settings.perceptual_weight, faces, generator.styles(start))
            latents = descend(generator, start, [0] * len(faces), loss, rates, self.settings)
            return [replace(face, latent=latent) for face, latent in zip(faces, latents, strict=True)]

        return in_batches(optimise, photos, toolkit.device)


def _objective(
    networks: "LossNetworks", perceptual_weight: float, faces: Sequence[FaceImage], mean: "Tensor"
) -> "Loss":
    target, placements = networks.of_parents(faces), networks.placements(faces)

    def loss(images: "Tensor", w: "Tensor") -> "Tensor":
        seen = networks.of(images, placements)
        perceptual, identity, structure = seen.against(target)
        pixels = (seen.pixels - target.pixels).abs().mean((1, 2, 3))
        prior = (w - mean).square().mean((1, 2))  # far from the mean, images fit better and look less like faces
        likeness = perceptual_weight * perceptual + PIXEL_WEIGHT * pixels + structure
        return likeness + IDENTITY_WEIGHT * identity + PRIOR_WEIGHT * prior

    return loss
