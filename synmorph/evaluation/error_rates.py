"""A detector's error rates from a table of scores: for the pool, each attack type and each group."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from synmorph.arrays import Floats
from synmorph.errors import SynmorphError
from synmorph.evaluation.det import DetCurve
from synmorph.io import tables
from synmorph.runtime.seeds import derive_rng

LIMITS = (0.1, 0.05, 0.01, 0.001)
CONFIDENCE = 0.95
POOL = "all morphs"
_REVERSED_AUC = 0.3  # a detector that meets an unseen attack can fall somewhat under 0.5 in good faith
_DOUBTFUL_AUC = 0.45

Summary = dict[str, Any]


def error_rates(
    table: pd.DataFrame,
    dev: pd.DataFrame | None = None,
    *,
    threshold: float | None = None,
    resamples: int = 1000,
    seed: int = 0,
    allow_reversed: bool = False,
) -> Summary:
    """The JSON-ready summary that docs/metrics.md describes.

    Tables have `label` and `score` (higher means morph, NaN is a failure to acquire), and may have `type`, `group`,
    `identity` and `identity_b`. Errors are also counted at the thresholds that `dev` gives, and at `threshold`.
    With `resamples=0` there are no intervals. `allow_reversed` turns the refusal of a very low AUC into a warning.
    """
    if resamples < 0:
        raise SynmorphError(f"The number of resamples cannot be negative: {resamples}.")
    if threshold is not None and not np.isfinite(threshold):
        raise SynmorphError(f"The threshold must be a finite number, not {threshold}.")
    trials = _Trials.of(table, "scores")
    pool = trials.curve
    warnings = _check_direction(pool, "scores", allow_reversed)
    thresholds = {"pool_eer": pool.threshold(pool.eer_point())} | ({} if threshold is None else {"given": threshold})
    extras: Summary = {}
    if dev is not None:
        dev_trials = _Trials.of(dev, "dev scores")
        dev_curve = dev_trials.curve
        warnings += _check_direction(dev_curve, "dev scores", allow_reversed) + _check_overlap(table, dev)
        carried = _dev_thresholds(dev_curve)
        thresholds |= carried
        extras["dev"] = _summarise(dev_trials, carried, 0, seed)
    if resamples:
        unit = "identity" if (trials.people >= 0).any() else "row"
        extras["bootstrap"] = {"unit": unit, "resamples": resamples, "seed": seed, "confidence": CONFIDENCE}

    types, groups = (
        {name: _summarise(trials[rows], thresholds, resamples, seed) for name, rows in parts.items()}
        for parts in (_types(table, trials.is_morph), _parts(table, "group", np.ones(len(table), bool)))
    )
    worst = max((name for name in types if types[name]["eer"] is not None), key=lambda n: types[n]["eer"], default=None)
    parts = {"types": types, "worst_type": worst, "groups": groups}
    return _summarise(trials, thresholds, resamples, seed) | parts | extras | {"warnings": warnings}


def det_curves(table: pd.DataFrame) -> dict[str, DetCurve]:
    """The pool's curve and, where there are several attack types, each type's against all bona fide images."""
    trials = _Trials.of(table, "scores")
    types = _types(table, trials.is_morph)
    return {POOL: trials.curve} | {name: trials[rows].curve for name, rows in types.items() if len(types) > 1}


@dataclass(frozen=True)
class _Trials:
    scores: Floats
    is_morph: NDArray[np.bool_]
    people: NDArray[np.intp]
    """(len(scores), 2): a number for each identity in the image, or -1."""

    @classmethod
    def of(cls, table: pd.DataFrame, what: str) -> Self:
        if absent := [name for name in ("label", "score") if name not in table]:
            raise SynmorphError(f"The {what} have no column {absent[0]!r}.")
        if not pd.api.types.is_numeric_dtype(table["score"]):
            table = table.assign(score=tables.numbers(table.astype({"score": str}).fillna({"score": ""}), "score"))
        scores = table["score"].to_numpy(float, na_value=np.nan)
        tables.refuse(table, "score", pd.Series(np.isinf(scores), table.index), "is not finite.")
        is_morph = (tables.labels(table) == "morph").to_numpy()
        for name, rows in (("bona fide image", ~is_morph), ("morph", is_morph)):
            if np.isnan(scores[rows]).all():
                raise SynmorphError(f"No {name} has a score in {table.attrs.get('path', f'the {what}')}.")
        people = np.column_stack(np.split(_identities(table).codes.astype(np.intp), 2))
        people[people[:, 0] == people[:, 1], 1] = -1
        return cls(scores, is_morph, people)

    def __getitem__(self, rows: NDArray[np.bool_]) -> Self:
        return type(self)(self.scores[rows], self.is_morph[rows], self.people.compress(rows, axis=0))

    @cached_property
    def curve(self) -> DetCurve:
        return DetCurve.from_scores(self.scores[~self.is_morph], self.scores[self.is_morph])

    def counts(self) -> dict[str, int]:
        return {"bonafide": int((~self.is_morph).sum()), "morph": int(self.is_morph.sum())}


def _summarise(trials: _Trials, thresholds: Mapping[str, float], resamples: int, seed: int) -> Summary:
    failed = np.isnan(trials.scores)
    scored = trials[~failed] if failed.any() else trials
    curve = trials.curve
    counts, figures = scored.counts(), _figures(curve, thresholds)
    summary: Summary = {"counts": counts, "failures": trials[failed].counts()} | _nest(figures)
    summary["eer_threshold"] = None if summary["eer"] is None else curve.threshold(curve.eer_point())
    for name, point in summary["at_threshold"].items():
        errors = {"bonafide": point["bpcer"] or 0, "morph": point["macer"] or 0}
        point |= {"threshold": float(thresholds[name]), "errors": {k: round(errors[k] * counts[k]) for k in counts}}
    rejected = replace(trials, scores=np.where(failed, np.inf, trials.scores))
    summary["with_failures"] = _nest(_figures(rejected.curve, thresholds) if failed.any() else figures)
    if resamples:
        from synmorph.evaluation.bootstrap import resampled_curves  # SciPy is slow to import

        rng = derive_rng(seed, "bootstrap")
        curves = resampled_curves(scored.scores, scored.is_morph, scored.people, thresholds.values(), resamples, rng)
        batches = [_figures(batch, thresholds) for batch in curves]
        summary["intervals"] = _nest({key: _interval(np.concatenate([b[key] for b in batches])) for key in figures})
    return summary


def _figures(curve: DetCurve, thresholds: Mapping[str, float]) -> dict[tuple[str, ...], Floats]:
    """Every rate, keyed by its path in the summary."""
    figures: dict[tuple[str, ...], Floats] = {("eer",): curve.eer(), ("auc",): curve.auc()}
    for limit in LIMITS:
        figures["bpcer_at_macer", str(limit)] = curve.bpcer_at_macer(limit)
        figures["macer_at_bpcer", str(limit)] = curve.macer_at_bpcer(limit)
    for name, threshold in thresholds.items():
        macer, bpcer = curve.rates(curve.point(threshold))
        figures |= {("at_threshold", name, "macer"): macer, ("at_threshold", name, "bpcer"): bpcer}
    return figures


def _nest(figures: Mapping[tuple[str, ...], Floats]) -> Summary:
    summary: Summary = {}
    for (*path, key), value in figures.items():
        branch = summary
        for step in path:
            branch = branch.setdefault(step, {})
        branch[key] = None if np.isnan(value).any() else value.tolist()
    return summary


def _interval(values: Floats) -> Floats:
    values = values[~np.isnan(values)]  # a resample can lose a whole class
    return np.quantile(values, [(1 - CONFIDENCE) / 2, (1 + CONFIDENCE) / 2]) if len(values) else np.array(np.nan)


def _dev_thresholds(curve: DetCurve) -> dict[str, float]:
    points = {"dev_eer": curve.balanced_point()}
    points |= {f"dev_macer={limit}": curve.macer_point(limit) for limit in LIMITS}
    points |= {f"dev_bpcer={limit}": curve.bpcer_point(limit) for limit in LIMITS}
    return {name: curve.threshold(point) for name, point in points.items()}


def _check_direction(curve: DetCurve, what: str, allow_reversed: bool) -> list[str]:
    auc = float(curve.auc())
    message = f"The {what} look the wrong way round (AUC {auc:.3f}): a higher score must mean morph."
    if auc < _REVERSED_AUC and not allow_reversed:
        raise SynmorphError(f"{message} Negate them (--negate), or measure them as they are (--allow-reversed).")
    return [message] if auc < _DOUBTFUL_AUC else []


def _check_overlap(table: pd.DataFrame, dev: pd.DataFrame) -> list[str]:
    shared = set(_identities(table).categories) & set(_identities(dev).categories)
    message = f"Identities in both dev and test flatter the carried thresholds; there are {len(shared):,}."
    return [message] if shared else []


def _identities(table: pd.DataFrame) -> pd.Categorical:
    """`identity` and then `identity_b`, end to end, with NA where nobody is named."""
    names = pd.Categorical(pd.concat([_text(table, "identity"), _text(table, "identity_b")]))
    return names.remove_categories(names.categories[tables.missing(names.categories)])


def _types(table: pd.DataFrame, is_morph: NDArray[np.bool_]) -> dict[str, NDArray[np.bool_]]:
    return {name: rows | ~is_morph for name, rows in _parts(table, "type", is_morph).items()}


def _parts(table: pd.DataFrame, column: str, among: NDArray[np.bool_]) -> dict[str, NDArray[np.bool_]]:
    """The rows with each value of a column, unless it is empty throughout."""
    if column not in table or ((names := _text(table, column))[among] == "").all():
        return {}
    codes, values = pd.factorize(names.replace("", "unknown").where(among), sort=True)
    return {name: codes == code for code, name in enumerate(values)}


def _text(table: pd.DataFrame, column: str) -> pd.Series:
    return table[column].astype(str).fillna("") if column in table else pd.Series("", table.index, dtype=str)
