"""The face that lies between the parents' latents."""

from collections.abc import Sequence

import numpy as np

from synmorph.arrays import Floats
from synmorph.config.build import Config
from synmorph.morphing.method import Morph, ParentPair
from synmorph.toolkit import Toolkit


def morph(toolkit: Toolkit, config: Config, pairs: Sequence[ParentPair]) -> list[Morph]:
    return render(toolkit, config, pairs, mixed_latents(pairs))


def mixed_latents(pairs: Sequence[ParentPair]) -> Floats:
    mixed = []
    for pair in pairs:
        assert pair.a.latent is not None and pair.b.latent is not None, "photos are projected first"
        mixed.append((1 - pair.alpha) * pair.a.latent + pair.alpha * pair.b.latent)
    return np.stack(mixed)


def render(toolkit: Toolkit, config: Config, pairs: Sequence[ParentPair], latents: Floats) -> list[Morph]:
    images = toolkit.generator(config.models.generator).render(latents, [pair.seed for pair in pairs])
    return [Morph(image, latent=latent) for image, latent in zip(images, latents, strict=True)]
