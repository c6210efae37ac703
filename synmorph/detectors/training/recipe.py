"""Everything that decides a model: the detector, its settings, the seed, and its training and dev trials."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import PurePath
from typing import Annotated, Any, Self

import numpy as np
import pandas as pd
from pydantic import Field

from synmorph.datasets.dataset import Dataset
from synmorph.detectors.detector import Detector
from synmorph.detectors.training.trials import Selection, count_people, require_both_classes, select
from synmorph.errors import SynmorphError
from synmorph.runtime.seeds import derive_rng


class Part(Selection):
    """What one dataset gives to training."""

    share: Annotated[float, Field(gt=0, lt=1)] | None = None
    """Of the bona fides that are seen, and of the morphs. By default, in proportion to its size."""


@dataclass(frozen=True, eq=False)
class Recipe:
    name: str
    detector: Detector
    seed: int
    train: pd.DataFrame
    """Trials, with the `class` and `weight` of `Examples`. There are none for a detector that does not learn."""
    dev: pd.DataFrame
    notes: dict[str, Any] = field(default_factory=dict)
    """For the model's record."""

    @classmethod
    def of(
        cls, name: str, detector: Detector, parts: Sequence[tuple[Dataset, Part]], seed: int, shuffle: bool = False
    ) -> Self:
        """With `shuffle`, the labels say nothing about the images: a control."""
        if sum(part.share or 0 for _, part in parts) > 1:
            raise SynmorphError("The datasets' shares add up to more than 1.")
        splits = ["train", "dev"] if detector.learns else ["dev"]
        chosen = [select(data, part, detector.differential, splits).assign(share=part.share) for data, part in parts]
        trials = pd.concat(chosen, ignore_index=True).drop_duplicates("key")
        sources = " and ".join(str(dataset.folder) for dataset, _ in parts)
        for split in splits:
            uses = ", on which the threshold is chosen," if split == "dev" else ""
            what = f"The {split} split of {sources}{uses}"
            require_both_classes(trials[trials["split"] == split], what, detector.differential)
        tools = pd.factorize(trials["type"].where(trials["label"] == "morph"), sort=True)[0]
        trials = trials.assign(**{"class": tools + 1, "weight": _weights(trials)})
        if shuffle:
            trials = trials.assign(**{"class": _shuffled(trials, seed)})
        train, dev = (trials[trials["split"] == split].reset_index(drop=True) for split in ("train", "dev"))
        return cls(name, detector, seed, train, dev, {"shuffled_labels": True} if shuffle else {})

    @property
    def trials(self) -> pd.DataFrame:
        return pd.concat([self.train, self.dev], ignore_index=True)

    @cached_property
    def key(self) -> str:
        """The same wherever the datasets lie and whatever they are called."""
        detector = self.detector
        decisive = [self.name, detector.settings.model_dump_json(), detector.encoding, detector.origin, str(self.seed)]
        decisive.append(self.trials[["split", "key", "class", "weight"]].to_csv(index=False, float_format="%.9g"))
        return hashlib.sha256("\0".join(decisive).encode()).hexdigest()[:16]

    def counts(self) -> list[dict[str, Any]]:
        """By dataset, which is named without its path: a model may be published."""
        groups = self.trials.groupby(["dataset", "split", "type"], sort=False)
        return [
            {"dataset": PurePath(dataset.partition("?")[0]).name, "split": split, "type": kind}
            | {"trials": len(rows), "identities": count_people(rows)}
            for (dataset, split, kind), rows in groups
        ]


def _weights(trials: pd.DataFrame) -> pd.Series:
    """Within a split and label, a dataset with a share gets that, and the other trials divide the rest evenly."""
    side, share = [trials["split"], trials["label"]], trials["share"].astype(float)
    fixed = share / share.groupby([*side, trials["dataset"]]).transform("size")
    rest = (1 - fixed.groupby(side).transform("sum")).clip(1e-9) / share.isna().groupby(side).transform("sum")
    return fixed.fillna(rest)


def _shuffled(trials: pd.DataFrame, seed: int) -> pd.Series:
    """Half of each true class gets each label, so that not even chance ties the two together."""
    order = trials.iloc[derive_rng(seed, "labels").permutation(len(trials))]
    return (order.groupby(["split", "label"]).cumcount() % 2).astype(np.intp)
