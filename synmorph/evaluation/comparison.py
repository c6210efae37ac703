"""Compare detectors that were tested on the same people: is the difference between two of them more than chance?"""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from synmorph.arrays import Floats
from synmorph.errors import SynmorphError
from synmorph.evaluation.det_intervals import AUC, EER, Measure, draw_jointly
from synmorph.evaluation.error_rates import Summary, operating_point
from synmorph.evaluation.intervals import difference, resamples_for, t_quantiles
from synmorph.evaluation.scored_trials import ScoredTrials, text
from synmorph.runtime.seeds import derive_rng

ALL_PAIRS_UP_TO = 6  # detectors; beyond that, only the best is compared with each of the others


@dataclass(frozen=True)
class Run:
    """One model's scores on a test set, and their `error_rates`."""

    table: pd.DataFrame
    summary: Summary

    @property
    def point(self) -> str:
        """The key of `at_threshold` at which the model is judged."""
        return operating_point(self.summary["at_threshold"])

    @property
    def threshold(self) -> float:
        return self.summary["at_threshold"][self.point]["threshold"]


@dataclass(frozen=True, eq=False)
class DetectorResult:
    """A detector on one test set, with a run for each seed that it was trained with."""

    name: str
    runs: Sequence[Run]
    detector: str
    training: str | None = None

    @property
    def eer(self) -> float:
        return float(np.mean([run.summary["eer"] for run in self.runs]))


def ranked(results: Sequence[DetectorResult]) -> list[DetectorResult]:
    """Sort by EER, and then by AUC. The best comes first."""
    return sorted(results, key=lambda one: (round(one.eer, 12), -np.mean([run.summary["auc"] for run in one.runs])))


def compare(results: Sequence[DetectorResult], resamples: int, seed: int = 0) -> list[dict[str, Any]]:
    """Return, for pairs of detectors, the `first` one's figures minus the `second` one's.

    Tables of equal length and labels must list the same trials in the same order: see `align`.
    """
    pairs = list(itertools.combinations(results, 2))
    shown = pairs if len(results) <= ALL_PAIRS_UP_TO else [pair for pair in pairs if ranked(results)[0] in pair]
    return [_compare_pair(first, second, len(pairs), resamples, seed) for first, second in shown]


def align(scored: Mapping[str, pd.DataFrame]) -> dict[str, pd.DataFrame]:
    """Put several detectors' tables into the first one's row order, and refuse any that lists other trials.

    Rows are matched by image and probe, or else by their order. A column that a table lacks is taken from the others.
    """
    (first_name, first), *_ = scored.items()
    shared = [name for name in first if all(name in table for table in scored.values())]
    keys = [
        name for name in (("image_id", "probe_id") if "image_id" in shared else ("image", "probe")) if name in shared
    ]
    aligned, wanted = {}, _trial_keys(first, keys)
    for name, table in scored.items():
        problem = f"{first_name} and {name} must list the same trials to be compared, but"
        if len(table) != len(first):
            raise SynmorphError(
                f"{problem} they have {len(first):,} and {len(table):,} rows. A failure needs a row too."
            )
        if ((order := _trial_keys(table, keys).get_indexer(wanted)) < 0).any():
            raise SynmorphError(f"{problem} {name} lacks {wanted[order.argmin()][0]}.")
        aligned[name] = table = table.iloc[order].set_axis(first.index)
        for column in {"label", "identity", "identity_b"} & set(shared):
            if (unlike := text(table, column) != text(first, column)).any():
                advice = "" if keys else " Without an `image` column, the rows must be in the same order."
                raise SynmorphError(
                    f"{problem} their {column} differs in line {unlike.idxmax()} of {first_name}.{advice}"
                )
    known = {column: table[column] for table in reversed(aligned.values()) for column in table}
    return {
        name: table.assign(**{column: cells for column, cells in known.items() if column not in table})
        for name, table in aligned.items()
    }


def _trial_keys(table: pd.DataFrame, keys: Sequence[str]) -> pd.MultiIndex:
    """Number the repeats of a key, so that every row has a key of its own."""
    names = pd.Series("", table.index, dtype=str)
    for place, key in enumerate(keys):
        names += " and " * bool(place) + text(table, key)
    names = names.str.removesuffix(" and ")
    return pd.MultiIndex.from_arrays([names, names.groupby(names.to_numpy()).cumcount()])


def _compare_pair(
    first: DetectorResult, second: DetectorResult, comparisons: int, resamples: int, seed: int
) -> dict[str, Any]:
    runs, split = [*first.runs, *second.runs], len(first.runs)
    trials = ScoredTrials.together([run.table for run in runs])
    same = all(np.array_equal(one.image, trials[0].image) for one in trials)
    found: dict[str, Any] = {"first": first.name, "second": second.name, "same_trials": same, "left_out": 0}
    if same:  # a detector must not gain by failing on the hard trials
        failed = np.any([one.failed for one in trials], axis=0)
        trials, found["left_out"] = [one[~failed] for one in trials], int(failed.sum())

    figures = {"eer": [EER] * len(runs), "auc": [AUC] * len(runs)}
    if all(run.point != "pool_eer" for run in runs):
        figures["macer"] = [Measure("macer", run.threshold) for run in runs]
        figures["bpcer"] = [Measure("bpcer", run.threshold) for run in runs]
    for name, measures in figures.items():
        values = np.array([measure.of(one) for measure, one in zip(measures, trials, strict=True)])
        estimate = float(values[:split].mean() - values[split:].mean())
        found[name] = None if np.isnan(estimate) else {"difference": estimate}
        if found[name] and resamples:
            draws = np.array(
                draw_jointly([*zip(measures, trials, strict=True)], resamples_for(comparisons, resamples), seed)
            )
            both = [
                draws[side].mean(axis=0) + _seed_noise(values[side], draws.shape[1], derive_rng(seed, "seeds", place))
                for place, side in enumerate((slice(split), slice(split, None)))
            ]
            found[name] = difference(estimate, both[0] - both[1], comparisons)
    return found


def _seed_noise(values: Floats, count: int, rng: np.random.Generator) -> Floats:
    """Draw how far the mean over a few seeds may lie from the mean over all. One seed shows nothing of that."""
    if len(values) < 2:
        return np.zeros(count)
    return rng.permutation(t_quantiles(len(values) - 1, count)) * values.std(ddof=1) / np.sqrt(len(values))
