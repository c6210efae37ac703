"""A table of a detector's scores as arrays, with the people and the image behind each trial."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from synmorph.arrays import Floats
from synmorph.errors import SynmorphError
from synmorph.evaluation.det import DetCurve
from synmorph.evaluation.intervals import NOBODY, Clusters, Codes, Mean
from synmorph.io import tables

Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class ScoredTrials:
    scores: Floats
    """Higher means morph, and NaN is a failure to acquire."""
    is_morph: Mask
    people: Codes
    """(trials, 2): a number for each identity in the image, or NOBODY."""
    image: Codes
    """A number for each image. A trial that names none has a number of its own."""
    cluster: Codes
    all_clusters: Clusters
    names_images: bool

    @classmethod
    def of(cls, table: pd.DataFrame, what: str = "scores") -> Self:
        return cls.together([table], what)[0]

    @classmethod
    def together(cls, scored: Sequence[pd.DataFrame], what: str = "scores") -> list[Self]:
        """Read several detectors' tables, and give one person or image the same number in all of them."""
        parsed = [_scores_and_labels(table, what) for table in scored]
        people = np.column_stack(np.split(identities(scored).codes.astype(np.intp), 2))
        names = pd.concat([text(table, "image_id" if "image_id" in table else "image") for table in scored])
        image = pd.factorize(names.mask(names == ""), sort=True)[0]
        named = bool(image.max() != NOBODY)
        # Trials that name no image are told apart by their row, which is the same in every detector's table.
        rows = np.concatenate([np.arange(len(table)) for table in scored])
        image = np.where(image == NOBODY, image.max() + 1 + rows, image)
        nobody = (people == NOBODY).all(axis=1, keepdims=True)
        clusters, cluster = Clusters.of(np.where(nobody, people.max() + 1 + image[:, None], people))
        places = np.split(np.arange(len(image)), np.cumsum([len(table) for table in scored])[:-1])
        return [
            cls(scores, is_morph, people[own], image[own], cluster[own], clusters, named)
            for (scores, is_morph), own in zip(parsed, places, strict=True)
        ]

    def __getitem__(self, rows: Mask) -> Self:
        kept = self.scores[rows], self.is_morph[rows], self.people.compress(rows, axis=0), self.image[rows]
        return type(self)(*kept, self.cluster[rows], self.all_clusters, self.names_images)

    @cached_property
    def failed(self) -> Mask:
        return np.isnan(self.scores)

    @cached_property
    def acquired(self) -> Self:
        return self[~self.failed] if self.failed.any() else self

    @property
    def with_failures_rejected(self) -> Self:
        return replace(self, scores=np.where(self.failed, np.inf, self.scores))

    @cached_property
    def curve(self) -> DetCurve:
        return DetCurve.from_scores(self.scores[~self.is_morph], self.scores[self.is_morph])

    @cached_property
    def by_class(self) -> list[Mean]:
        """For the scored morphs and then the scored bona fides, each score's place among the curve's levels."""
        scored = self.acquired
        places = self.curve.levels.searchsorted(scored.scores)
        return [Mean(places[rows], scored.cluster[rows]) for rows in (scored.is_morph, ~scored.is_morph)]

    @property
    def counts(self) -> dict[str, int]:
        return {"bonafide": int((~self.is_morph).sum()), "morph": int(self.is_morph.sum())}

    @cached_property
    def images(self) -> dict[str, int]:
        """The number of distinct images of each class that have a score."""
        scored = self.acquired
        classes = {"bonafide": ~scored.is_morph, "morph": scored.is_morph}
        return {name: int(np.count_nonzero(np.bincount(scored.image[rows]))) for name, rows in classes.items()}

    @property
    def people_count(self) -> int | None:
        """The number of people in the scored trials, or None if the table names nobody."""
        return int(np.count_nonzero(np.bincount(self.acquired.people.ravel() + 1)[1:])) or None


def identities(scored: Sequence[pd.DataFrame]) -> pd.Categorical:
    """Return every table's `identity` and then every table's `identity_b`, with NA where nobody is named."""
    cells = pd.concat([text(table, name) for name in ("identity", "identity_b") for table in scored])
    names = pd.Categorical(cells.str.removesuffix(".0"))  # pandas writes person 7 as 7.0 in a column with gaps
    return names.remove_categories(names.categories[tables.missing(names.categories)])


def text(table: pd.DataFrame, column: str) -> pd.Series:
    """Return a column as text, in which a missing cell or column is empty."""
    return table[column].astype(str).fillna("") if column in table else pd.Series("", table.index, dtype=str)


def _scores_and_labels(table: pd.DataFrame, what: str) -> tuple[Floats, Mask]:
    if absent := [name for name in ("label", "score") if name not in table]:
        raise SynmorphError(f"The {what} have no column {absent[0]!r}.")
    if not pd.api.types.is_numeric_dtype(table["score"]):
        table = table.assign(score=tables.numbers(table.assign(score=text(table, "score")), "score"))
    scores = table["score"].to_numpy(float, na_value=np.nan)
    tables.refuse(table, "score", pd.Series(np.isinf(scores), table.index), "is not finite.")
    is_morph = (tables.labels(table) == "morph").to_numpy()
    for name, rows in (("bona fide image", ~is_morph), ("morph", is_morph)):
        if np.isnan(scores[rows]).all():
            raise SynmorphError(f"No {name} has a score in {table.attrs.get('path', f'the {what}')}.")
    return scores, is_morph
