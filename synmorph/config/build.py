"""The settings of a build. The defaults here are the `standard` preset; the other presets list where they differ."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import (
    NonNegativeInt,
)

from synmorph.config.morphs import Morphs, method_settings
from synmorph.errors import SynmorphError
from synmorph.identities.base import BaseSampler
from synmorph.identities.mated import MatedSampler
from synmorph.identities.settings import Identities, Mated, MatedKind, Pairs, Passport
from synmorph.io.settings import Section, merge, read_yaml, validate
from synmorph.morphing.catalogue import METHODS
from synmorph.morphing.method import MorphMethod
from synmorph.morphing.photos import PhotoMorpher
from synmorph.morphing.projection import Projection
from synmorph.toolkit import Models

PRESETS = Path(__file__).parent / "presets"


class Config(Section):
    seed: NonNegativeInt = 0
    models: Models = Models()
    identities: Identities = Identities()
    passport: Passport = Passport()
    mated: Mated = Mated()
    controls: NonNegativeInt = 3
    """For each generated identity: enrolment images that were processed as a morph might be, and are bona fide."""
    pairs: Pairs = Pairs()
    morphs: Morphs = Morphs()
    compress: bool = False
    """Compressed PNGs are half the size, but their length hints at the label. An import makes its own choice."""
    check_models: bool = True
    """Whether a build first checks that its models behave, as `synmorph doctor` does."""

    @property
    def base_sampler(self) -> BaseSampler:
        return BaseSampler(self.seed, self.models, self.identities, self.passport)

    def with_count(self, count: int) -> "Config":
        return self.model_copy(update={"identities": self.identities.model_copy(update={"count": count})})

    def mated_sampler(self, kind: MatedKind) -> MatedSampler:
        return MatedSampler(self.seed, self.models, kind, self.mated, self.identities.min_age, self.passport)

    def method(self, name: str) -> MorphMethod:
        return METHODS.load(name, method_settings(self.morphs, name), self.models.generator)

    @property
    def projection(self) -> Projection:
        return Projection(self.morphs.projection_steps, self.morphs.projection, self.models)

    def photo_morpher(self, name: str) -> PhotoMorpher:
        return PhotoMorpher(self.method(name), self.projection)

    def loss_recognisers(self, method: str, of_photos: bool) -> set[str]:
        """Return the recognisers that a method's morphs are optimised for, and that therefore cannot judge them."""
        if of_photos:
            return self.photo_morpher(method).loss_recognisers
        return set(filter(None, [self.method(method).loss_recogniser]))


def load_config(
    preset: str | None = None,
    file: str | Path | None = None,
    settings: Mapping[str, Any] | None = None,
    stored: Mapping[str, Any] | None = None,
) -> Config:
    """Lay the settings over the file, and that over the preset. With no preset named, `stored` takes its place."""
    names = sorted(path.stem for path in PRESETS.glob("*.yaml"))
    if preset not in (None, *names):
        raise SynmorphError(f"There is no preset {preset!r}. Choose from: {', '.join(names)}.")
    base = stored if stored and not preset else read_yaml(PRESETS / f"{preset or 'standard'}.yaml")
    return validate(Config, merge(Config().model_dump(), base, read_yaml(file) if file else {}, settings or {}))
