"""The face that lies between the parents' latents."""

from collections.abc import Sequence

import numpy as np

from synmorph.arrays import Floats
from synmorph.config.build import Config
from synmorph.morphing.method import Couple, Morph
from synmorph.toolkit import Toolkit


def morph(toolkit: Toolkit, config: Config, couples: Sequence[Couple]) -> list[Morph]:
    return render(toolkit, config, couples, mixed_latents(couples))


def mixed_latents(couples: Sequence[Couple]) -> Floats:
    mixed = []
    for couple in couples:
        assert couple.a.latent is not None and couple.b.latent is not None, "photos are projected first"
        mixed.append((1 - couple.alpha) * couple.a.latent + couple.alpha * couple.b.latent)
    return np.stack(mixed)


def render(toolkit: Toolkit, config: Config, couples: Sequence[Couple], latents: Floats) -> list[Morph]:
    images = toolkit.generator(config.models.generator).render(latents, [couple.seed for couple in couples])
    return [Morph(image, latent=latent) for image, latent in zip(images, latents, strict=True)]
