"""Base samples (SynMorph 3.1): candidates for an identity, neutralised and checked as passport photos."""

from collections import Counter
from typing import NamedTuple

import numpy as np

from synmorph.arrays import Floats
from synmorph.config.build import Config
from synmorph.datasets.manifest import ManifestRow
from synmorph.datasets.shard import Shard
from synmorph.identities.inspection import POSE, Sample, inspect, passport_fault
from synmorph.identities.separation import KnownFaces, UnreachableDiversity
from synmorph.runtime.seeds import derive_rng, derive_seed
from synmorph.toolkit import Toolkit

CANDIDATES = "candidates/"
"""The subfolder for candidates' tables, until the identities are chosen."""
GENDERS = {"female": -1, "male": 1}
GENDER_MARGIN = 0.35  # nearer to the boundary than this, the direction's label is often wrong
MAX_MINOR = 0.1
"""Along the direction that tells minors (1) from adults (0). Age alone lets a grey-haired child through."""
DRAWS = 64  # a latent costs a thousandth of a render, so age and gender are screened before rendering
MAX_DRAWS = 100 * DRAWS


class Candidate(NamedTuple):
    gender: str
    number: int

    def identity(self, config: Config) -> str:
        return f"{config.models.generator}-{config.seed}-{self.gender[0]}{self.number:06d}"


def render_candidate(
    toolkit: Toolkit, config: Config, shard: Shard, candidate: Candidate, known: KnownFaces | None
) -> None:
    """Write a shard under CANDIDATES, with the candidate if it passes the checks. The registry decides on it next."""
    if sample := _passport_photo(toolkit, config, candidate, known, shard.rejections):
        identity = candidate.identity(config)
        row = ManifestRow(
            id=f"{identity}-base",
            kind="base",
            identity=identity,
            gender=candidate.gender,
            source=config.models.generator,
            capture="base",
        )
        shard.add(row, sample.image, sample.vectors)
    shard.commit(under=CANDIDATES)


def _passport_photo(
    toolkit: Toolkit, config: Config, candidate: Candidate, known: KnownFaces | None, rejections: Counter[str]
) -> Sample | None:
    from synmorph.identities.steering import steer  # a driver never waits for torch

    latent, seed = neutral_latent(toolkit, config, candidate), derive_seed(config.seed, "base noise", *candidate)
    for moves_left in reversed(range(1 + config.identities.steering)):
        [sample] = inspect(toolkit, config, latent[None], [seed], passport=False)
        if isinstance(sample, str):
            fault: str | None = sample
            break
        fault = passport_fault(toolkit, config, sample.image, sample.face)
        crowded = known is not None and not known.has_room_for(sample.embedding)
        if moves_left and (fault == POSE or (crowded and not fault)):
            rejections["base: steered"] += 1
            latent = steer(toolkit, config, sample, seed, known if crowded else None)
        elif fault:
            break
        else:
            return sample
    rejections[f"base: {fault}"] += 1
    return None


def neutral_latent(toolkit: Toolkit, config: Config, candidate: Candidate) -> Floats:
    """An adult of the candidate's gender, facing the camera, evenly lit and not smiling."""
    settings, directions = config.identities, toolkit.directions(config.models)
    generator = toolkit.generator(config.models.generator)
    rng = derive_rng(config.seed, "base", *candidate)
    for _ in range(MAX_DRAWS // DRAWS):
        draws = directions.truncate(generator.sample(rng, DRAWS), settings.truncation)
        seen = directions.predict(draws)
        fits = (seen["age"] >= settings.min_age) & (seen["gender"] * GENDERS[candidate.gender] >= GENDER_MARGIN)
        fits &= seen["minor"] <= MAX_MINOR
        if fits.any():
            limits = {name: top for name, top in settings.at_most.items() if top is not None}
            # An edit that has to take off a whole hat or hand leaves traces of it.
            excess = sum((seen[name] - top).clip(0) / seen[name].std() for name, top in limits.items())
            first = int(np.where(fits, excess, np.inf).argmin())
            targets: dict[str, float] = {name: min(seen[name][first], top) for name, top in limits.items()}
            targets.update((name, value) for name, value in settings.neutral.items() if value is not None)
            targets["age"] = max(targets.get("age", seen["age"][first]), settings.min_age)
            return directions.edit(draws[first], targets)
    raise UnreachableDiversity(
        f"None of {MAX_DRAWS} latents is clearly {candidate.gender} and at least {settings.min_age} years old. "
        f"Raise identities.truncation ({settings.truncation}), or lower identities.min_age."
    )
