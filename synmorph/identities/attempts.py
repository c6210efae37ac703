"""A worker's part in choosing identities: it renders a candidate, or steers one that the registry found too close."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from synmorph.arrays import Floats
from synmorph.datasets.integrity import DamagedDataset, read_checked_image
from synmorph.datasets.manifest import ManifestRow
from synmorph.datasets.shard import Shard
from synmorph.datasets.side_tables import LANDMARKS, LATENTS, embedding_among
from synmorph.identities.base import STEERED, BaseSampler, Candidate
from synmorph.identities.inspection import Sample
from synmorph.identities.separation import KnownFaces
from synmorph.io.folder import Folder
from synmorph.toolkit import FaceModels, Toolkit


@dataclass
class Outcome:
    """What came of one attempt at a candidate."""

    candidate: Candidate
    moves: int
    """How often the candidate has been steered, in this attempt and in earlier ones."""
    rejections: dict[str, int]
    """The reasons for which this attempt's renders were not kept."""
    row: ManifestRow | None = None
    """The row of the image that it wrote. There is none if the face failed a check."""
    vectors: dict[str, Floats] = field(default_factory=dict)
    """The image's entries in the side tables, flat and in float32."""
    verdict: str | None = None
    """The registry's verdict on the image, which the driver fills in."""
    neighbours: np.ndarray | None = None
    """If the candidate is to be steered next, these are the places of its nearest identities in the registry."""

    @property
    def embedding(self) -> Floats:
        return embedding_among(self.vectors)


class Attempt(NamedTuple):
    """A candidate's first render, or a move away from the `known` faces after an `earlier` one was too close."""

    candidate: Candidate
    earlier: Outcome | None = None
    known: KnownFaces | None = None


def render_candidates(
    toolkit: Toolkit, sampler: BaseSampler, bases: Shard, attempts: Sequence[Attempt]
) -> list[Outcome]:
    """Make each attempt, and write its image if that passes the checks. The registry decides on it afterwards."""
    models = toolkit.face_models(sampler.named)
    return [_make(models, sampler, bases, attempt) for attempt in attempts]


def _make(models: FaceModels, sampler: BaseSampler, bases: Shard, attempt: Attempt) -> Outcome:
    (candidate, earlier, known), rejections = attempt, Counter[str]()
    if earlier and known:
        start = _restore(models, sampler, bases.folder, earlier)
        sample = sampler.move_away(models, candidate, start, known, earlier.moves, rejections)
    else:
        sample = sampler.sample(models, candidate, rejections)
    outcome = Outcome(candidate, (earlier.moves if earlier else 0) + rejections[STEERED], dict(rejections))
    if sample:
        # A shard's name decides the image's subfolder, so each attempt at a candidate replaces the one before.
        shard = bases.sibling((row := sampler.row(candidate)).id)
        shard.add(row, sample.image, {})
        outcome.row = shard.rows[0]
        outcome.vectors = {table: np.ravel(vector).astype(np.float32) for table, vector in sample.vectors.items()}
    return outcome


def _restore(models: FaceModels, sampler: BaseSampler, folder: Folder, earlier: Outcome) -> Sample:
    """Return the sample of an earlier attempt. Reading its image is several times faster than rendering it."""
    assert earlier.row
    try:
        image = read_checked_image(folder, earlier.row.path, earlier.row.sha256)
    except DamagedDataset:  # this attempt ran before an interruption, and its own image took the place
        image = sampler.render(models, earlier.candidate, earlier.vectors[LATENTS])
    return Sample(image, earlier.embedding, earlier.vectors | {LANDMARKS: earlier.vectors[LANDMARKS].reshape(-1, 2)})
