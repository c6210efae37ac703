"""Morph photos that belong to no dataset."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from synmorph.faces import locator
from synmorph.morphing.method import Morph, MorphMethod, ParentPair
from synmorph.morphing.projection import Projection
from synmorph.toolkit import Toolkit


@dataclass(frozen=True)
class PhotoMorpher:
    """A method, with the projection that goes before it if it needs latents."""

    method: MorphMethod
    projection: Projection

    @property
    def models(self) -> tuple[str, ...]:
        """The names of the store's files that it needs."""
        return (*locator.MODELS, *self.method.models, *(self.projection.models if self.method.needs_latents else ()))

    @property
    def loss_recognisers(self) -> set[str]:
        """The recognisers that its morphs are optimised for, by the method or by the projection."""
        projected = self.projection.settings.recogniser if self.method.needs_latents else None
        return {name for name in (self.method.loss_recogniser, projected) if name}

    def morph(self, toolkit: Toolkit, pairs: Sequence[ParentPair]) -> list[Morph]:
        if self.method.needs_latents:
            parents = iter(self.projection.project(toolkit, [parent for pair in pairs for parent in (pair.a, pair.b)]))
            pairs = [replace(pair, a=next(parents), b=next(parents)) for pair in pairs]
        return self.method.morph(toolkit, pairs)
