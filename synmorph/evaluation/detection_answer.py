"""Say in words which detector is best on a test set, whether by more than chance, and what it misses."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from synmorph.evaluation import wording
from synmorph.evaluation.comparison import DetectorResult, ranked
from synmorph.evaluation.error_rates import POOL
from synmorph.evaluation.report_tables import with_limits

Path = tuple[str, ...]


def mean_figure(result: DetectorResult, kind: str, key: str, path: Path | None = None) -> dict[str, Any]:
    """Return a figure and its interval's ends for one attack type or the POOL, as means over the detector's runs."""
    values, intervals = [], []
    for run in result.runs:
        value = run.summary["types"].get(kind, run.summary)
        interval = value.get("intervals")
        for step in path or (("at_threshold", run.point, key) if key in ("macer", "bpcer") else (key,)):
            value, interval = value[step], interval and interval[step]
        values.append(value)
        intervals.append(interval)
    mean = None if None in values else float(np.mean(values))
    return with_limits(key, mean, None if None in intervals else np.mean(intervals, axis=0).tolist())


def detection_answer(results: Sequence[DetectorResult], comparisons: Sequence[Mapping[str, Any]]) -> str:
    best, *others = ranked(results)
    eer, low, high = mean_figure(best, POOL, "eer").values()
    figure = wording.with_interval(eer, None if low is None else (low, high))
    figure += f", as a mean over {len(best.runs)} seeds" if len(best.runs) > 1 else ""
    level = [one.name for one in others if np.isclose(one.eer, best.eer)]
    if level:
        opening = f"{wording.listed([best.name, *level])} share the lowest EER, {figure}."
    else:
        opening = f"{best.name} has {'the lowest EER,' if others else 'an EER of'} {figure}."
    return " ".join(
        [opening, *_leads(best, [one for one in others if one.name not in level], comparisons), *_misses(best)]
    )


def _leads(
    best: DetectorResult, others: Sequence[DetectorResult], comparisons: Sequence[Mapping[str, Any]]
) -> list[str]:
    pairs = {(one["first"], one["second"]): one["eer"] for one in comparisons}
    clear: dict[str, tuple[Mapping[str, Any], int]] = {}
    unclear: dict[str, tuple[Mapping[str, Any], int]] = {}
    for other in others:
        sign = 1 if (other.name, best.name) in pairs else -1
        found = pairs[other.name, best.name] if sign == 1 else pairs[best.name, other.name]
        if found and "significant" in found:
            (clear if found["significant"] and sign * found["difference"] > 0 else unclear)[other.name] = found, sign
    sentences = []
    for names, verdict in ((unclear, "could be chance"), (clear, "is more than chance")):
        if names:
            nearest, *rest = names
            more = wording.listed(rest) if 0 < len(rest) <= 3 else f"{len(rest)} others"
            sentences.append(
                f"The lead of {best.name} over {nearest}, {wording.gap(*names[nearest])}, {verdict}"
                + (f", and the same goes for {more}." if rest else ".")
            )
    return sentences


def _misses(result: DetectorResult) -> list[str]:
    first = result.runs[0]
    types = {kind: mean_figure(result, kind, "macer")["macer"] for kind in first.summary["types"]}
    types = {kind: rate for kind, rate in types.items() if rate is not None}
    macer, bpcer = (wording.percent(mean_figure(result, POOL, key)[key]) for key in ("macer", "bpcer"))
    where = "its threshold" + (f" of {first.threshold:.4g}" if len(result.runs) == 1 else "")
    if first.point == "pool_eer":
        where = f"the EER's threshold of {first.threshold:.4g}, since no other was given"
    sentences = [f"At {where}, {result.name} misses {macer} of the morphs and rejects {bpcer} of the bona fides."]
    if len(set(types.values())) > 1:
        worst = [kind for kind in types if types[kind] == max(types.values())]
        sentences.append(f"It misses {wording.listed(worst)} morphs most often: {wording.percent(types[worst[0]])}.")
    if failures := sum(first.summary["failures"].values()):
        sentences.append(f"It gave no score in {wording.counted(failures, 'trial')}, which these rates leave out.")
    return sentences
