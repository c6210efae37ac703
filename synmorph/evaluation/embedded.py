"""Distances between a dataset's images, from one recogniser's embeddings."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from synmorph.arrays import Floats
from synmorph.datasets.trials import references
from synmorph.errors import SynmorphError
from synmorph.evaluation.thresholds import fmr_threshold
from synmorph.recognition.operating_points import Threshold
from synmorph.recognition.protocol import Metric, distance, distance_matrix
from synmorph.runtime.seeds import derive_rng

CHUNK = 1 << 15
MAX_IMAGES = 3000  # all pairs of these are 4.5 million, which is ample for any rate down to 0.001%


@dataclass(frozen=True)
class Embedded:
    manifest: pd.DataFrame
    embeddings: Mapping[str, Floats]
    metric: Metric

    def distances(self, first: pd.Series, second: pd.Series) -> Floats:
        """Return the distances between the images with these ids, row by row, with NaN where either has no face."""
        a, b = self._ids.get_indexer(first), self._ids.get_indexer(second)
        chunks = (slice(start, start + CHUNK) for start in range(0, len(a) + 1, CHUNK))
        return np.concatenate([distance(self._matrix[a[at]], self._matrix[b[at]], self.metric) for at in chunks])

    def between_people(self) -> Floats:
        """Return the distances between every two people's reference images."""
        return self._non_mated(self.manifest[self.manifest["id"].isin(references(self.manifest))])

    def fit_threshold(self, fmr: float, source: str) -> tuple[Threshold, str | None]:
        """Fit a threshold on pairs of different people's bona fides. Also return a warning if they are too few."""
        bonafide = self.manifest[~self.manifest["kind"].isin(["morph", "control"])].dropna(subset="identity")
        fitted = fmr_threshold(self._non_mated(bonafide), fmr, is_similarity=False)
        if fitted.threshold <= 0:
            raise SynmorphError("Different people have equal embeddings, so no threshold can tell them apart.")
        warning = (
            f"{fitted.pairs:,} pairs are too few for a false match rate of {fmr:g}: "
            f"the threshold is rough until there are about {30 / fmr:,.0f}."
        )
        threshold = Threshold(distance=fitted.threshold, fmr=fmr, pairs=fitted.pairs, source=source)
        return threshold, warning if fitted.too_few_pairs else None

    def _non_mated(self, rows: pd.DataFrame) -> Floats:
        rows = rows[rows["id"].isin(self._ids)]
        rows = rows.iloc[np.sort(derive_rng("non-mated").permutation(len(rows))[:MAX_IMAGES])]
        vectors, people = self._matrix[self._ids.get_indexer(rows["id"])], pd.factorize(rows["identity"])[0]
        return distance_matrix(vectors, vectors, self.metric)[np.triu(people[:, None] != people)]

    @cached_property
    def _ids(self) -> pd.Index:
        return pd.Index(self.embeddings, dtype=str)

    @cached_property
    def _matrix(self) -> Floats:
        """The embeddings, and then a row of NaN, which the index -1 of an unknown id selects."""
        if not self.embeddings:
            raise SynmorphError("No image of the dataset shows a usable face.")
        vectors = list(self.embeddings.values())
        return np.stack([*vectors, np.full_like(vectors[0], np.nan)])
