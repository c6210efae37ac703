"""Base samples (SynMorph 3.1): candidates for an identity, neutralised and checked as passport photos."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from synmorph.arrays import Floats
from synmorph.config import Config
from synmorph.datasets.manifest import Row
from synmorph.datasets.shard import Shard
from synmorph.errors import SynmorphError
from synmorph.identities.inspection import inspect
from synmorph.seeds import derive_rng, derive_seed
from synmorph.toolkit import Toolkit

CANDIDATES = "candidates/"
"""The subfolder for candidates' tables, until the identities are chosen."""
GENDERS = {"female": -1, "male": 1}
GENDER_MARGIN = 0.35  # nearer to the boundary than this, the direction's label is often wrong
DRAWS = 64  # a latent costs a thousandth of a render, so age and gender are screened before rendering
MAX_DRAWS = 100 * DRAWS


class Candidate(NamedTuple):
    gender: str
    number: int

    def identity(self, config: Config) -> str:
        return f"{config.models.generator}-{config.seed}-{self.gender[0]}{self.number:06d}"


def render_candidates(toolkit: Toolkit, config: Config, shard: Shard, candidates: Sequence[Candidate]) -> None:
    """Write the candidates that pass the checks as a shard under CANDIDATES. The registry decides on them next."""
    latents = np.stack([neutral_latent(toolkit, config, candidate) for candidate in candidates])
    seeds = [derive_seed(config.seed, "base noise", *candidate) for candidate in candidates]
    for candidate, sample in zip(candidates, inspect(toolkit, config, latents, seeds, passport=True), strict=True):
        if isinstance(sample, str):
            shard.rejections[f"base: {sample}"] += 1
            continue
        identity = candidate.identity(config)
        row = Row(
            id=f"{identity}-base",
            kind="base",
            identity=identity,
            gender=candidate.gender,
            source=config.models.generator,
            capture="base",
        )
        shard.add(row, sample.image, sample.vectors)
    shard.commit(under=CANDIDATES)


def neutral_latent(toolkit: Toolkit, config: Config, candidate: Candidate) -> Floats:
    """An adult of the candidate's gender, facing the camera, evenly lit and not smiling."""
    settings, directions = config.identities, toolkit.directions(config.models)
    generator = toolkit.generator(config.models.generator)
    rng = derive_rng(config.seed, "base", *candidate)
    for _ in range(MAX_DRAWS // DRAWS):
        draws = directions.truncate(generator.map(rng.standard_normal((DRAWS, 512))), settings.truncation)
        seen = directions.predict(draws)
        fits = (seen["age"] >= settings.min_age) & (seen["gender"] * GENDERS[candidate.gender] >= GENDER_MARGIN)
        if fits.any():
            first = int(fits.argmax())
            targets: dict[str, float] = {
                name: min(seen[name][first], top) for name, top in settings.at_most.items() if top is not None
            }
            targets.update((name, value) for name, value in settings.neutral.items() if value is not None)
            targets["age"] = max(targets.get("age", seen["age"][first]), settings.min_age)
            return directions.edit(draws[first], targets)
    raise UnreachableDiversity(
        f"None of {MAX_DRAWS} latents is clearly {candidate.gender} and at least {settings.min_age} years old. "
        f"Raise identities.truncation ({settings.truncation}), or lower identities.min_age."
    )


class UnreachableDiversity(SynmorphError):
    """The settings can never give a set of identities, so there is nothing to resume."""
