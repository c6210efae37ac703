"""The settings of a build. The defaults here are the `standard` preset; the other presets list where they differ."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import (
    NonNegativeInt,
)

from synmorph.config.morphs import Morphs, method_settings
from synmorph.errors import SynmorphError
from synmorph.identities.settings import Identities, Mated, Pairs, Passport
from synmorph.io.settings import Section, flatten, merge, read_yaml, validate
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
    """The settings over the file over the preset. With no preset named, a dataset's `stored` config stands in."""
    names = sorted(path.stem for path in PRESETS.glob("*.yaml"))
    if preset not in (None, *names):
        raise SynmorphError(f"There is no preset {preset!r}. Choose from: {', '.join(names)}.")
    base = stored if stored and not preset else read_yaml(PRESETS / f"{preset or 'standard'}.yaml")
    return validate(Config, merge(Config().model_dump(), base, read_yaml(file) if file else {}, settings or {}))


def grown(stored: Config, wanted: Config, morphed: bool = True) -> Config:
    """The config of a dataset after a further build. It may gain methods and kinds; nothing built may change."""
    free = ["identities.patience", "check_models", "mated.kinds", "morphs.methods"]
    free += [f"mated.{kind}" for kind in Mated().kinds if kind not in stored.mated.kinds]
    for method in {*wanted.morphs.methods, *Morphs().methods} - set(stored.morphs.methods if morphed else ()):
        free += [f"morphs.{method}", f"morphs.caps.{method}"]
    if not (morphed and any(stored.method(name).needs_latents for name in stored.morphs.methods)):
        free += ["morphs.projection_steps", "morphs.projection"]
    for method, key in (("opencv", "morphs.keep_backdrop"), ("ubo", "morphs.balance")):
        if not (morphed and method in stored.morphs.methods):
            free.append(key)
    if not morphed:  # nothing depends on the pairs or the methods yet
        free += ["pairs", "morphs.alpha", "morphs.any_parent", "morphs.caps"]
    before, after = dict(flatten(stored.model_dump())), dict(flatten(wanted.model_dump()))
    changed = [
        f"{key} from {before.get(key)!s:.60} to {after.get(key)!s:.60}"
        for key in before | after
        if before.get(key) != after.get(key) and not any(f"{key}.".startswith(f"{prefix}.") for prefix in free)
    ]
    if changed:
        raise SynmorphError(
            f"This folder was built with other settings. You changed {', '.join(changed)}. "
            "A dataset can only gain morph methods and kinds of sample: build into a new folder."
        )
    union = {
        "mated.kinds": stored.mated.kinds + wanted.mated.kinds,
        "morphs.methods": (stored.morphs.methods if morphed else ()) + wanted.morphs.methods,
    }
    return validate(Config, merge(wanted.model_dump(), union))
