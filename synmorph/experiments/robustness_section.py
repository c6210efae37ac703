"""The report's part on robustness: error rates against the strength of each degradation, at fixed thresholds."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from synmorph.evaluation import wording
from synmorph.evaluation.comparison import DetectorResult, ranked
from synmorph.evaluation.det_intervals import EER, Measure
from synmorph.evaluation.detection_section import AT_THRESHOLD, DETECTOR, THRESHOLD, sample_words, style_of
from synmorph.evaluation.plots import FONT, WIDTH, Palette, Plot, finish
from synmorph.evaluation.report import Report
from synmorph.evaluation.report_tables import Column, rate, significant_digits, whole, with_limits
from synmorph.evaluation.scored_trials import ScoredTrials, text
from synmorph.experiments.degradations import DEGRADATIONS
from synmorph.experiments.results import ResultRow
from synmorph.experiments.robustness import Degraded

NONE = "none"
_RATES = {"macer": "Morphs missed\n(MACER, %)", "bpcer": "Bona fides rejected\n(BPCER, %)"}


def robustness_rows(degraded: Sequence[Degraded], resamples: int) -> list[ResultRow]:
    """Return a row for each model as it is, and then one for each condition."""
    rows, seen = [], set()
    for one in degraded:
        scored, threshold = one.outcome.scored, one.outcome.threshold
        assert threshold is not None  # only a score file can lack one
        variants: list[tuple[str, float | None, Any]] = [
            (one.condition.degradation, one.condition.strength, one.scores)
        ]
        if one.outcome not in seen:
            seen.add(one.outcome)
            variants.insert(0, (NONE, None, scored["score"].to_numpy()))
        for degradation, strength, scores in variants:
            row = one.outcome.cell.names | {"degradation": degradation, "strength": strength, "threshold": threshold}
            row |= {"trials": len(scores), "failures": int(np.isnan(scores).sum())}
            both = scored["label"][~np.isnan(scores)].nunique() == 2
            trials = ScoredTrials.of(scored.assign(score=scores)) if both else None
            for measure in (EER, Measure("macer", threshold), Measure("bpcer", threshold)):
                interval = measure.interval(trials, resamples, 0) if trials and resamples else None
                row |= with_limits(measure.name, measure.of(trials) if trials else None, interval)
            rows.append(row)
    return rows


def report_robustness(
    report: Report, test: str, rows: Sequence[ResultRow], results: Sequence[DetectorResult]
) -> list[str]:
    """Add one test set's plots and table. Return a sentence for each detector on what harms it most."""
    keys = ["detector", "training", "degradation", "strength"]
    table = pd.DataFrame(rows).drop(columns=["test", "seed"]).set_index(keys).astype(float)
    table = table.groupby(keys, sort=False, dropna=False).mean().reset_index()
    own = {
        result: mine
        for result in results
        if len(
            mine := table[(table["detector"] == result.detector) & (text(table, "training") == (result.training or ""))]
        )
    }
    degradations = [name for name in table["degradation"].unique() if name != NONE]
    caption = (
        "Error rates against the strength of each degradation. Morphs and bona fides are degraded alike, probes are "
        "not, and each detector keeps its threshold. A bar is a 95% interval."
    )
    report.plots(
        {f"robustness {test} {name}": _plot(own, test, name, report.palette) for name in degradations}, caption
    )
    columns = [*DETECTOR, Column("degradation", "Degradation"), Column("strength", "Strength", significant_digits)]
    columns += [rate("eer", "EER"), THRESHOLD, *AT_THRESHOLD]
    columns += [Column("failures", "Failures to acquire", whole)] * bool(table["failures"].any())
    caption = f"The same error rates on {test}, over all morphs and as means over any seeds. They leave failures out."
    report.table(f"robustness-{test}", table, columns, caption)
    if skipped := [result.name for result in results if result not in own]:
        report.text(f"Not tested here: {wording.listed(skipped)}. Only a model can be shown other images.")
    return [_worst(result.name, own[result]) for result in ranked(list(own))]


def _worst(name: str, rows: pd.DataFrame) -> str:
    degraded = rows[rows["degradation"] != NONE]
    harm = (degraded["macer"] + degraded["bpcer"]).fillna(2) + degraded["failures"] / degraded["trials"]
    worst = degraded.loc[harm.idxmax()]
    condition = f"{name} does worst after {worst['degradation']} at {worst['strength']:g}"
    if np.isnan(worst["macer"]):
        return f"{condition}, where a whole class gets no score."
    failures = f". It gives no score in {wording.counted(round(worst['failures']), 'trial')}" * bool(worst["failures"])
    before = rows[rows["degradation"] == NONE].iloc[0]
    macer, bpcer = (f"{wording.percent(before[key])} to {wording.percent(worst[key])}" for key in _RATES)
    if worst["macer"] + worst["bpcer"] <= before["macer"] + before["bpcer"] and not failures:
        return f"{name} does no worse after any degradation."
    return f"{condition}: its missed morphs go from {macer}, and its rejected bona fides from {bpcer}{failures}."


def _plot(own: Mapping[DetectorResult, pd.DataFrame], test: str, degradation: str, palette: Palette) -> Plot:
    panels = Figure(figsize=(WIDTH, 3.2), layout="constrained").subplots(2, sharex=True)
    legend, data = {}, []
    for place, (result, rows) in enumerate(own.items()):
        data.append(rows := rows[rows["degradation"].isin([NONE, degradation])])
        style, steps = style_of(result, palette), np.arange(len(rows))
        beside = steps + 0.3 * ((place + 0.5) / len(own) - 0.5)  # so that no detector's bars hide another's
        for axes, key in zip(panels, _RATES, strict=True):
            axes.vlines(beside, 100 * rows[f"{key}_low"], 100 * rows[f"{key}_high"], style["color"], alpha=0.35)
            [line] = axes.plot(beside, 100 * rows[key], marker="o", markersize=4, clip_on=False, **style)
        legend[f"{result.name} (threshold {rows['threshold'].iloc[0]:.3g})"] = line
    for axes, label in zip(panels, _RATES.values(), strict=True):
        axes.set_ylabel(label, size=FONT)
        axes.set_ylim(0, min(max(axes.get_ylim()[1], 5), 100))
        axes.tick_params(labelsize=FONT)
        axes.grid(axis="y", color="0.9")
    panels[1].set_xticks(steps, [NONE, *(f"{strength:g}" for strength in rows["strength"].iloc[1:])])
    panels[1].set_xlabel(DEGRADATIONS[degradation].unit, size=FONT)
    return finish(panels[0], f"{test}: {degradation}\n{sample_words(list(own))}", legend, pd.concat(data))
