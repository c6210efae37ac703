"""The face that the generator draws for a weighted mean of the parents' latents."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from synmorph.arrays import Floats
from synmorph.generators.catalogue import GENERATORS
from synmorph.io.png import SourceType
from synmorph.morphing.method import Morph, MorphMethod, ParentPair
from synmorph.runtime.executor import Resource
from synmorph.toolkit import Toolkit

if TYPE_CHECKING:
    from synmorph.generators.generator import Generator


class Latent(MorphMethod):
    resource = Resource.GPU_SHARE
    source_type = SourceType.GENERATED
    needs_latents = True

    @property
    def models(self) -> tuple[str, ...]:
        return GENERATORS[self.generator].models

    def morph(self, toolkit: Toolkit, pairs: Sequence[ParentPair]) -> list[Morph]:
        return render(toolkit.generator(self.generator), pairs, mixed_latents(pairs))


def mixed_latents(pairs: Sequence[ParentPair]) -> Floats:
    mixed = []
    for pair in pairs:
        assert pair.a.latent is not None and pair.b.latent is not None, "photos are projected first"
        mixed.append((1 - pair.alpha) * pair.a.latent + pair.alpha * pair.b.latent)
    return np.stack(mixed)


def render(generator: "Generator", pairs: Sequence[ParentPair], latents: Floats) -> list[Morph]:
    images = generator.render(latents, [pair.seed for pair in pairs])
    return [Morph(image, latent=latent) for image, latent in zip(images, latents, strict=True)]
