"""Draw candidates for an identity, neutralise them, and check them as passport photos (SynMorph 3.1)."""

from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from synmorph.arrays import Floats, Image
from synmorph.datasets.manifest import ManifestRow
from synmorph.identities.inspection import POSE, Sample, inspect, passport_fault, render_samples
from synmorph.identities.separation import KnownFaces, UnreachableDiversity
from synmorph.identities.settings import Identities, Passport
from synmorph.runtime.seeds import derive_rng, derive_seed
from synmorph.toolkit import FaceModels, Models

GENDERS = {"female": -1, "male": 1}
GENDER_MARGIN = 0.35  # nearer to the boundary than this, the direction's label is often wrong
MAX_MINOR = 0.1
"""The highest `minor` score allowed, where a child has 1. A limit on age alone lets a grey-haired child through."""
DRAWS = 64  # a latent costs a thousandth of a render, so age and gender are screened before rendering
MAX_DRAWS = 100 * DRAWS
NO_LATENT, STEERED = "base: no latent of that age and gender", "base: steered"


class Candidate(NamedTuple):
    """A person who may become an identity. The build's seed, the gender and the number decide their first face."""

    gender: str
    number: int

    @classmethod
    def of(cls, identity: str) -> "Candidate":
        """Recover the candidate that a generated identity began as."""
        code = identity.rpartition("-")[2]
        return cls(next(gender for gender in GENDERS if gender[0] == code[0]), int(code[1:]))


@dataclass(frozen=True)
class BaseSampler:
    """It holds all that decides a candidate's image, apart from the identities that they must keep away from."""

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

    def render(self, models: FaceModels, candidate: Candidate, latent: Floats) -> Image:
        """Return the image that this latent gives with the candidate's noise."""
        return render_samples(models, latent[None], [self.noise_seed(candidate)])[0]

    def sample(self, models: FaceModels, candidate: Candidate, rejections: Counter[str]) -> Sample | None:
        """Render the candidate for the first time. If the face fails a check, count the reason and return None."""
        if (latent := self.neutral_latent(models, candidate)) is None:
            rejections[NO_LATENT] += 1
            return None
        return self._checked(models, candidate, latent, None, 0, rejections)

    def move_away(
        self,
        models: FaceModels,
        candidate: Candidate,
        sample: Sample,
        known: KnownFaces,
        moves: int,
        rejections: Counter[str],
    ) -> Sample | None:
        """Steer a sample away from the `known` faces, and check it again. It has been steered `moves` times before."""
        latent = self._steer(models, candidate, sample, known, rejections)
        return self._checked(models, candidate, latent, known, moves + 1, rejections)

    def _checked(
        self,
        models: FaceModels,
        candidate: Candidate,
        latent: Floats,
        known: KnownFaces | None,
        moves: int,
        rejections: Counter[str],
    ) -> Sample | None:
        """Render the latent and check the face. One that is turned is steered again, while it has moves left."""
        while True:
            [sample] = inspect(models, latent[None], [self.noise_seed(candidate)])
            if isinstance(sample, str):
                fault: str | None = sample
                break
            if not (fault := passport_fault(self.passport, models.pose, sample.image, sample.face)):
                return sample
            if fault != POSE or moves >= self.settings.steering:
                break
            too_close = known and not known.has_room_for(sample.embedding)
            latent, moves = self._steer(models, candidate, sample, known if too_close else None, rejections), moves + 1
        rejections[f"base: {fault}"] += 1
        return None

    def _steer(
        self,
        models: FaceModels,
        candidate: Candidate,
        sample: Sample,
        known: KnownFaces | None,
        rejections: Counter[str],
    ) -> Floats:
        from synmorph.identities.steering import steer  # a driver never waits for torch

        rejections[STEERED] += 1
        return steer(models, sample, self.noise_seed(candidate), self.passport.max_angle, known)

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
