"""Base samples (SynMorph 3.1): candidates for an identity, neutralised and checked as passport photos."""

from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from synmorph.arrays import Floats
from synmorph.datasets.manifest import ManifestRow
from synmorph.identities.inspection import POSE, Sample, inspect, passport_fault
from synmorph.identities.separation import KnownFaces, UnreachableDiversity
from synmorph.identities.settings import Identities, Passport
from synmorph.runtime.seeds import derive_rng, derive_seed
from synmorph.toolkit import FaceModels, Models

GENDERS = {"female": -1, "male": 1}
GENDER_MARGIN = 0.35  # nearer to the boundary than this, the direction's label is often wrong
MAX_MINOR = 0.1
"""The limit along the direction that tells minors (1) from adults (0). Age alone lets a grey-haired child through."""
DRAWS = 64  # a latent costs a thousandth of a render, so age and gender are screened before rendering
MAX_DRAWS = 100 * DRAWS
NO_LATENT = "no latent of that age and gender"


class Candidate(NamedTuple):
    """The seed, the gender and the number decide its face."""

    gender: str
    number: int

    @classmethod
    def of(cls, identity: str) -> "Candidate":
        """Recover the candidate that a generated identity began as."""
        code = identity.rpartition("-")[2]
        return cls(next(gender for gender in GENDERS if gender[0] == code[0]), int(code[1:]))


@dataclass(frozen=True)
class BaseSampler:
    """Everything that decides a candidate's image, apart from the identities that it must keep away from."""

    seed: int = 0
    named: Models = Models()  # noqa: RUF009 (settings are frozen)
    settings: Identities = Identities()  # noqa: RUF009
    passport: Passport = Passport()  # noqa: RUF009

    def row(self, candidate: Candidate) -> ManifestRow:
        source = self.named.generator
        identity = f"{source}-{self.seed}-{candidate.gender[0]}{candidate.number:06d}"
        return ManifestRow(
            id=f"{identity}-base",
            kind="base",
            identity=identity,
            gender=candidate.gender,
            source=source,
            capture="base",
        )

    def noise_seed(self, candidate: Candidate) -> int:
        return derive_seed(self.seed, "base noise", *candidate)

    def sample(
        self, models: FaceModels, candidate: Candidate, known: KnownFaces | None, rejections: Counter[str]
    ) -> Sample | None:
        """Render the candidate, steering it if need be. If it fails a check, count the reason and return None."""
        from synmorph.identities.steering import steer  # a driver never waits for torch

        latent, seed = self.neutral_latent(models, candidate), self.noise_seed(candidate)
        if latent is None:
            rejections[f"base: {NO_LATENT}"] += 1
            return None
        for moves_left in reversed(range(1 + self.settings.steering)):
            [sample] = inspect(models, latent[None], [seed])
            if isinstance(sample, str):
                fault: str | None = sample
                break
            fault = passport_fault(self.passport, models.pose, sample.image, sample.face)
            too_close = known is not None and not known.has_room_for(sample.embedding)
            if moves_left and (fault == POSE or (too_close and not fault)):
                rejections["base: steered"] += 1
                latent = steer(models, sample, seed, self.passport.max_angle, known if too_close else None)
            elif fault:
                break
            else:
                return sample
        rejections[f"base: {fault}"] += 1
        return None

    def neutral_latent(self, models: FaceModels, candidate: Candidate) -> Floats | None:
        """Find an adult of the candidate's gender, and edit them to face the camera, evenly lit and not smiling."""
        settings, directions = self.settings, models.directions
        rng = derive_rng(self.seed, "base", *candidate)
        for _ in range(MAX_DRAWS // DRAWS):
            draws = directions.truncate(models.generator.sample(rng, DRAWS), settings.truncation)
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
        return None

    def examples(self, models: FaceModels, candidates: list[Candidate]) -> Floats:
        """Return the neutral latents of these candidates, for a check or a timing that needs a few faces."""
        latents = [self.neutral_latent(models, candidate) for candidate in candidates]
        if any(latent is None for latent in latents):
            raise self.too_few_latents()
        return np.array(latents)

    def too_few_latents(self) -> UnreachableDiversity:
        return UnreachableDiversity(
            f"None of {MAX_DRAWS} latents is clearly of the wanted gender and at least {self.settings.min_age:g} years "
            f"old. Raise identities.truncation ({self.settings.truncation}), or lower identities.min_age."
        )
