"""Everything that decides a model: the detector, its settings, the seed, and its training and dev trials."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import PurePath
from typing import Annotated, Any, Self

import pandas as pd
from pydantic import Field

from synmorph.datasets.dataset import Dataset
from synmorph.detectors.detector import Detector
from synmorph.detectors.training.trials import Selection, count_people, require_both_classes, select
from synmorph.errors import SynmorphError


class Part(Selection):
    """What one dataset gives to training."""

    share: Annotated[float, Field(gt=0, lt=1)] | None = None
    """Its share of the bona fides that training sees, and of the morphs. By default it follows from its size."""


@dataclass(frozen=True, eq=False)
class Recipe:
    name: str
    detector: Detector
    seed: int
    train: pd.DataFrame
    """Trials, with the `class` and `weight` of `Examples`. There are none for a detector that does not learn."""
    dev: pd.DataFrame
    shuffle: bool = False
    """Whether the labels are shuffled before fitting, so that they say nothing. Such a model is a control."""
    notes: dict[str, Any] = field(default_factory=dict)
    """These are added to the model's record of its training."""

    @classmethod
    def of(
        cls, name: str, detector: Detector, parts: Sequence[tuple[Dataset, Part]], seed: int, shuffle: bool = False
    ) -> Self:
        """Choose each dataset's training and dev trials, and check that they hold both classes."""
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
        train, dev = (trials[trials["split"] == split].reset_index(drop=True) for split in ("train", "dev"))
        return cls(name, detector, seed, train, dev, shuffle, {"shuffled_labels": True} if shuffle else {})

    @property
    def trials(self) -> pd.DataFrame:
        return pd.concat([self.train, self.dev], ignore_index=True)

    @cached_property
    def key(self) -> str:
        """A hash of the recipe. It does not depend on where the datasets lie or on what they are called."""
        detector = self.detector
        decisive = [self.name, detector.settings.model_dump_json(), detector.encoding, detector.origin, str(self.seed)]
        decisive += ([detector.code.sha256] if detector.code else []) + (["shuffled"] if self.shuffle else [])
        decisive.append(self.trials[["split", "key", "class", "weight"]].to_csv(index=False, float_format="%.9g"))
        return hashlib.sha256("\0".join(decisive).encode()).hexdigest()[:16]

    def counts(self) -> list[dict[str, Any]]:
        """Count trials and people by dataset, split and type. Paths are left out, since a model may be published."""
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
