"""A detector's error rates from a table of scores: for the pool, each attack type and each group."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from synmorph.errors import SynmorphError
from synmorph.evaluation.det import DetCurve
from synmorph.evaluation.det_intervals import AUC, EER, Measure
from synmorph.evaluation.groups import attack_types, group_gaps, groups
from synmorph.evaluation.intervals import CONFIDENCE, RESAMPLES
from synmorph.evaluation.scored_trials import ScoredTrials, identities

LIMITS = (0.1, 0.05, 0.01, 0.001)
POOL = "all morphs"
_REVERSED_AUC = 0.3  # a detector that meets an unseen attack can fall somewhat under 0.5 in good faith
_DOUBTFUL_AUC = 0.45

Summary = dict[str, Any]


def error_rates(
    table: pd.DataFrame,
    dev: pd.DataFrame | None = None,
    *,
    threshold: float | None = None,
    group: str | None = None,
    resamples: int = RESAMPLES,
    seed: int = 0,
    allow_reversed: bool = False,
) -> Summary:
    """Return the JSON-ready summary that docs/metrics.md describes.

    Tables have `label` and `score` (higher means morph, NaN is a failure to acquire), and may have `type`, `image`,
    `identity` and `identity_b`. Errors are also counted at the thresholds that `dev` gives, and at `threshold`.
    `group` names the column of groups, which is `group` by default. With `resamples=0` there are no intervals.
    `allow_reversed` turns the refusal of a very low AUC into a warning.
    """
    if resamples < 0:
        raise SynmorphError(f"The number of resamples cannot be negative: {resamples}.")
    if threshold is not None and not np.isfinite(threshold):
        raise SynmorphError(f"The threshold must be a finite number, not {threshold}.")
    trials = ScoredTrials.of(table)
    pool = trials.curve
    warnings = check_direction(pool, "scores", allow_reversed)
    thresholds = {"pool_eer": pool.threshold(pool.eer_point())} | ({} if threshold is None else {"given": threshold})
    extras: Summary = {}
    if dev is not None:
        dev_trials = ScoredTrials.of(dev, "dev scores")
        warnings += check_direction(dev_trials.curve, "dev scores", allow_reversed) + _check_overlap(table, dev)
        carried = _dev_thresholds(dev_trials.curve)
        thresholds |= carried
        extras["dev"] = _summarise(dev_trials, carried, 0, seed)
    if resamples:
        unit = "identity" if trials.people_count else "image" if trials.names_images else "row"
        extras["bootstrap"] = {"unit": unit, "resamples": resamples, "seed": seed, "confidence": CONFIDENCE}

    summary = _summarise(trials, thresholds, resamples, seed)
    types = {
        name: dict(summary) if rows.all() else _summarise(trials[rows], thresholds, resamples, seed)
        for name, rows in attack_types(table, trials.is_morph).items()
    }
    worst = max((name for name in types if types[name]["eer"] is not None), key=lambda n: types[n]["eer"], default=None)
    members = {name: trials[rows] for name, rows in groups(table, group).items()}
    common = operating_point(thresholds)
    parts = {
        "types": types,
        "worst_type": worst,
        "groups": {name: _summarise(part, thresholds, resamples, seed) for name, part in members.items()},
        "group_gaps": {"at_threshold": common} | group_gaps(members, thresholds[common], resamples, seed),
    }
    return summary | parts | extras | {"warnings": warnings}


def operating_point(thresholds: Mapping[str, Any]) -> str:
    """Choose the key of `at_threshold` at which a detector is judged: the user's, or dev's, or else the pool's EER."""
    return next(name for name in ("given", "dev_eer", "pool_eer") if name in thresholds)


def check_direction(
    curve: DetCurve,
    what: str,
    allow_reversed: bool,
    remedy: str = "Negate them (--negate), or measure them as they are (--allow-reversed).",
) -> list[str]:
    """Refuse scores in which higher clearly means bona fide. Return a warning for those that are only doubtful."""
    auc = float(curve.auc())
    message = f"The {what} look the wrong way round (AUC {auc:.3f}): a higher score must mean morph."
    if auc < _REVERSED_AUC and not allow_reversed:
        raise SynmorphError(f"{message} {remedy}")
    return [message] if auc < _DOUBTFUL_AUC else []


def _summarise(trials: ScoredTrials, thresholds: Mapping[str, float], resamples: int, seed: int) -> Summary:
    measures = _measures(thresholds)
    counts, figures = trials.acquired.counts, {path: measure.of(trials) for path, measure in measures.items()}
    summary: Summary = {
        "counts": counts,
        "images": trials.images if trials.names_images else None,
        "people": trials.people_count,
        "failures": trials[trials.failed].counts,
    } | _nest(figures)
    summary["eer_threshold"] = None if summary["eer"] is None else trials.curve.threshold(trials.curve.eer_point())
    for name, point in summary["at_threshold"].items():
        errors = {"bonafide": point["bpcer"] or 0, "morph": point["macer"] or 0}
        point |= {"threshold": float(thresholds[name]), "errors": {k: round(errors[k] * counts[k]) for k in counts}}
    rejected = trials.with_failures_rejected if trials.failed.any() else trials
    summary["with_failures"] = _nest({path: measure.of(rejected) for path, measure in measures.items()})
    if resamples:
        summary["intervals"] = _nest({path: one.interval(trials, resamples, seed) for path, one in measures.items()})
    return summary


def _measures(thresholds: Mapping[str, float]) -> dict[tuple[str, ...], Measure]:
    """Return every figure, keyed by its path in the summary."""
    measures: dict[tuple[str, ...], Measure] = {("eer",): EER, ("auc",): AUC}
    for limit in LIMITS:
        measures["bpcer_at_macer", str(limit)] = Measure("bpcer_at_macer", limit)
        measures["macer_at_bpcer", str(limit)] = Measure("macer_at_bpcer", limit)
    for name, threshold in thresholds.items():
        measures["at_threshold", name, "macer"] = Measure("macer", threshold)
        measures["at_threshold", name, "bpcer"] = Measure("bpcer", threshold)
    return measures


def _nest(figures: Mapping[tuple[str, ...], float | list[float] | None]) -> Summary:
    summary: Summary = {}
    for (*path, key), value in figures.items():
        branch = summary
        for step in path:
            branch = branch.setdefault(step, {})
        branch[key] = None if value is None or np.isnan(value).any() else value
    return summary


def _dev_thresholds(curve: DetCurve) -> dict[str, float]:
    points = {"dev_eer": curve.balanced_point()}
    points |= {f"dev_macer={limit}": curve.macer_point(limit) for limit in LIMITS}
    points |= {f"dev_bpcer={limit}": curve.bpcer_point(limit) for limit in LIMITS}
    return {name: curve.threshold(point) for name, point in points.items()}


def _check_overlap(table: pd.DataFrame, dev: pd.DataFrame) -> list[str]:
    shared = set(identities([table]).categories) & set(identities([dev]).categories)
    message = f"Identities in both dev and test flatter the carried thresholds; there are {len(shared):,}."
    return [message] if shared else []
