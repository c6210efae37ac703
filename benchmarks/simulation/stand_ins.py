"""A stand-in for the models. It takes a stated time, and gives made-up embeddings and tiny images."""

import time
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from synmorph.arrays import Floats, Image
from synmorph.datasets.side_tables import LANDMARKS, LATENTS, embeddings_table
from synmorph.identities.base import STEERED, BaseSampler, Candidate
from synmorph.identities.inspection import Sample
from synmorph.identities.separation import KnownFaces
from synmorph.recognition.protocol import unit
from synmorph.runtime.seeds import derive_rng

EMBEDDINGS = embeddings_table("made-up")
DIMENSIONS, LATENT_SIZE = 128, 512


class StandInToolkit:
    """It loads nothing, and adds up the seconds that the models would have taken."""

    def __init__(self, device: str = "cpu") -> None:
        self.seconds = 0.0

    def face_models(self, named: object) -> Self:
        return self


@dataclass(frozen=True)
class StandInSampler(BaseSampler):
    """The defaults are fitted to a real build with MobileStyleGAN and SFace. docs/performance.md compares the two."""

    render_s: float = 0.115
    step_s: float = 0.1
    """Steering takes between one and four such steps."""
    waits: bool = False
    """Whether it really waits for those seconds, besides counting them."""
    faults: float = 0.1
    """The share of renders that fail a passport check."""
    turned: float = 0.06
    """The share of first renders that must be steered to face the camera."""
    resemblance: float = 0.21
    """The mean similarity of two faces."""
    decay: float = 0.05
    """Each dimension's variance is lower than the one before by this share, which spreads the similarities."""
    stride: float = 0.2
    """The longest step that steering takes."""
    drift: float = 0.3
    """A steered face's embedding lands about this far from where steering aimed."""

    def render(self, models: Any, candidate: Candidate, latent: Floats) -> Image:
        return np.frombuffer(latent[:12].astype(np.float32).tobytes(), np.uint8).reshape(4, 4, 3)

    def sample(self, models: Any, candidate: Candidate, rejections: Counter[str]) -> Sample | None:
        rng = derive_rng(self.seed, *candidate)
        embedding = (1 - self.resemblance) ** 0.5 * self._random_direction(rng)
        embedding[-1] += self.resemblance**0.5
        if self.settings.steering and rng.random() < self.turned:
            rejections[STEERED] += 1
            self._spend(models, rng, self.render_s)
        return self._rendered(models, candidate, embedding, rng, rejections)

    def move_away(
        self, models: Any, candidate: Candidate, sample: Sample, known: KnownFaces, moves: int, rejections: Counter[str]
    ) -> Sample | None:
        """Take the steps that real steering takes, on the embedding itself."""
        assert np.array_equal(sample.image, self.render(models, candidate, sample.vectors[LATENTS]))
        rng, embedding = derive_rng(self.seed, *candidate, moves), unit(sample.embedding)
        rejections[STEERED] += 1
        for _ in range(4):
            self._spend(models, rng, self.step_s)
            similarities = known.embeddings @ embedding
            if (excess := similarities.max() - (1 - known.min_distance - 0.025)) <= 0:
                break
            weights = np.exp((similarities - similarities.max()) / 0.03)
            push = weights @ known.embeddings / weights.sum()
            push -= embedding * (push @ embedding)
            slope = max(float(np.linalg.norm(push)), 1e-6)
            embedding = unit(embedding - push / slope * min((excess + 0.025) / slope, self.stride))
        return self._rendered(models, candidate, embedding + self.drift * self._random_direction(rng), rng, rejections)

    def _rendered(
        self, models: Any, candidate: Candidate, embedding: Floats, rng: np.random.Generator, rejections: Counter[str]
    ) -> Sample | None:
        self._spend(models, rng, self.render_s)
        if rng.random() < self.faults:
            rejections["base: made-up fault"] += 1
            return None
        latent, landmarks = rng.random(LATENT_SIZE, np.float32), rng.random((68, 2), np.float32)
        vectors: dict[str, Floats] = {LATENTS: latent, LANDMARKS: landmarks, EMBEDDINGS: embedding}
        return Sample(self.render(models, candidate, latent), embedding, vectors)

    def _random_direction(self, rng: np.random.Generator) -> Floats:
        return unit(rng.standard_normal(DIMENSIONS, np.float32) * self._spread)

    @cached_property
    def _spread(self) -> Floats:
        return ((1 - self.decay) ** (np.arange(DIMENSIONS) / 2)).astype(np.float32)

    def _spend(self, toolkit: StandInToolkit, rng: np.random.Generator, seconds: float) -> None:
        toolkit.seconds += (seconds := seconds * rng.lognormal(0, 0.1))
        if self.waits:
            time.sleep(seconds)
