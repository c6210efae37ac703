"""An identity, represented by its base or by its first enrolment photo."""

from dataclasses import dataclass

from synmorph.arrays import Floats
from synmorph.datasets.manifest import ManifestRow
from synmorph.datasets.side_tables import LANDMARKS, LATENTS, embedding_among


@dataclass(frozen=True)
class Subject:
    row: ManifestRow
    landmarks: Floats
    embedding: Floats
    latent: Floats | None = None
    """A photo has none until it is projected."""

    @classmethod
    def of(cls, row: ManifestRow, vectors: dict[str, Floats]) -> "Subject":
        """Make one from a base sample's entries in the side tables."""
        return cls(row, vectors[LANDMARKS].reshape(68, 2), embedding_among(vectors), vectors[LATENTS])
