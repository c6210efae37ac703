"""A report's tables and plots of detectors on one test set. Experiments and `metrics det` share them."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from synmorph.evaluation import wording
from synmorph.evaluation.comparison import DetectorResult, Run
from synmorph.evaluation.detection_answer import mean_figure
from synmorph.evaluation.error_rates import LIMITS, POOL, Summary
from synmorph.evaluation.groups import attack_types
from synmorph.evaluation.plots import DetLine, Palette, Plot, det_plot
from synmorph.evaluation.report import Report
from synmorph.evaluation.report_tables import Column, difference_cells, rate, significant_digits, whole, with_limits
from synmorph.evaluation.scored_trials import ScoredTrials

MAX_LINES = 7  # in one plot, which is as many as there are colours

DETECTOR = [Column("detector", "Detector"), Column("training", "Trained on")]
THRESHOLD = Column("threshold", "Threshold", significant_digits)
AT_THRESHOLD = [rate("macer", "Morphs missed (MACER)"), rate("bpcer", "Bona fides rejected (BPCER)")]
_TYPE = Column("type", "Morphs")
_SIZES = [
    Column("people", "People", whole),
    Column("bonafide_images", "Bona fide images", whole),
    Column("bonafide_trials", "Bona fide trials", whole),
    Column("morph_images", "Morph images", whole),
    Column("morph_trials", "Morph trials", whole),
]


def report_detection(
    report: Report, test: str, results: Sequence[DetectorResult], comparisons: Sequence[Mapping[str, Any]]
) -> None:
    """Add the error rates, the comparisons, the sizes behind them and the DET curves."""
    _report_rates(report, test, results)
    if comparisons:
        _report_comparisons(report, test, comparisons)
    if any(len(result.runs) > 1 for result in results):
        _report_seeds(report, test, results)
    _report_operating_points(report, test, results)
    _report_sizes(report, test, results)
    batches = [results]
    if len(results) > MAX_LINES:
        trainings = dict.fromkeys(result.training for result in results)
        batches = [[result for result in results if result.training == training] for training in trainings]
    plots = {}
    for batch in batches:
        training = batch[0].training if len(batches) > 1 else None
        for kind in _kinds(batch):
            plots[f"det {test} {training or ''} {kind}"] = detectors_plot(batch, kind, test, report.palette)
    caption = "DET curves. A dot marks the detector's threshold, and a rate of 0 is drawn along the edge."
    report.plots(plots, caption)


def report_groups(
    report: Report, test: str, column: str, measured: Sequence[tuple[Mapping[str, Any], Summary]]
) -> None:
    """Add each group's error rates and the gaps between groups. `measured` pairs a model's names with its summary."""
    rows, gaps = [], []
    for names, summary in measured:
        point = summary["group_gaps"]["at_threshold"]
        for group, part in summary["groups"].items():
            rates, intervals = part["at_threshold"][point], part.get("intervals", {}).get("at_threshold", {})
            row = {**names, "group": group, **size_cells(part), "threshold": rates["threshold"]}
            for key in ("macer", "bpcer"):
                row |= with_limits(key, rates[key], intervals.get(point, {}).get(key))
            rows.append(row)
        gaps += [
            {**names, "rate": key.upper(), "highest": gap["highest"], "lowest": gap["lowest"]}
            | difference_cells("gap", gap)
            for key in ("macer", "bpcer")
            if (gap := summary["group_gaps"][key])
        ]
    if not rows:
        report.text(f"No trial of {test} has a value for {column}.")
        return
    model = [*DETECTOR, Column("seed", "Seed", whole)]
    columns = [*model, Column("group", column), _SIZES[0], _SIZES[2], _SIZES[4], *AT_THRESHOLD]
    caption = f"Error rates on {test} by {column}. A detector has one threshold for all groups."
    report.table(f"groups-{test}-{column}", rows, columns, caption + _intervals_note(measured[0][1]))
    if gaps:
        columns = [*model, Column("rate", "Rate"), Column("highest", "Highest in"), Column("lowest", "Lowest in")]
        columns += [Column("gap", "Gap (points)", wording.points), Column("gap_significant", "More than chance")]
        caption = f"The largest gap by {column} on {test}. The verdict on chance allows for the number of groups."
        report.table(f"group-gaps-{test}-{column}", gaps, columns, caption)


def detectors_plot(results: Sequence[DetectorResult], kind: str, test: str, palette: Palette) -> Plot:
    """Draw every detector's curve for one attack type, or for the POOL."""
    lines = {result.name: _line(result.runs, kind, style_of(result, palette)) for result in results}
    return det_plot(lines, f"{test}: {kind}\n{sample_words(results, kind)}")


def sample_words(results: Sequence[DetectorResult], kind: str = POOL) -> str:
    """Word the size of a plot's sample. If the detectors' trials differ, each size is given with its detectors."""
    sizes: dict[str, dict[str, None]] = {}
    for result in results:
        sizes.setdefault(wording.sample(_part(result.runs[0], kind)), {})[result.detector] = None
    return "\n".join(f"{', '.join(names)}: {size}" if len(sizes) > 1 else size for size, names in sizes.items())


def types_plot(run: Run, test: str) -> Plot:
    """Draw one detector's curve for the pool and, where there are several, for each attack type."""
    palette, types = Palette(), run.summary["types"]
    lines = {kind: _line([run], kind, palette[kind]) for kind in [POOL, *(types if len(types) > 1 else ())]}
    return det_plot(lines, f"{test}\n{wording.sample(run.summary)}")


def style_of(result: DetectorResult, palette: Palette) -> dict[str, Any]:
    """A detector has one colour in every plot. Where the training set is part of its name, that sets the dash."""
    return palette.variant(result.detector, None if result.name == result.detector else result.training)


def size_cells(part: Summary) -> dict[str, int | None]:
    images = {f"{label}_images": count for label, count in (part["images"] or {}).items()}
    return {"people": part["people"]} | images | {f"{label}_trials": count for label, count in part["counts"].items()}


def _line(runs: Sequence[Run], kind: str, style: Mapping[str, Any]) -> DetLine:
    curves = []
    for run in runs:
        trials = ScoredTrials.of(run.table[["label", "score"]])
        rows = attack_types(run.table, trials.is_morph).get(kind)
        curves.append((trials if rows is None else trials[rows]).curve)
    return DetLine(curves, [None if run.point == "pool_eer" else run.threshold for run in runs], style)


def _report_rates(report: Report, test: str, results: Sequence[DetectorResult]) -> None:
    rows = []
    for result in results:
        for kind in _kinds([result]):
            row = _names(result, kind) | mean_figure(result, kind, "eer")
            row["threshold"] = np.mean([run.threshold for run in result.runs])
            row |= mean_figure(result, kind, "macer") | mean_figure(result, kind, "bpcer")
            rows.append(row | {"failures": sum(_part(result.runs[0], kind)["failures"].values())})
    columns = [*DETECTOR, _TYPE, rate("eer", "EER"), THRESHOLD, *AT_THRESHOLD]
    columns += [Column("failures", "Failures to acquire")] * any(row["failures"] for row in rows)
    caption = f"Error rates on {test}: the EER, and beside it the errors at the detector's own threshold."
    caption += " Each type of morph is set against all bona fides." + _intervals_note(results[0].runs[0].summary)
    if untuned := [result.name for result in results if result.runs[0].point == "pool_eer"]:
        caption += f" No threshold was given for {wording.listed(untuned)}, so that of the EER on all morphs stands in."
    if any(len(result.runs) > 1 for result in results):
        caption += " With several seeds, each figure is their mean, and so is the threshold."
    report.table(f"test-{test}", rows, columns, caption)


def _report_operating_points(report: Report, test: str, results: Sequence[DetectorResult]) -> None:
    keys = {f"bpcer_at_macer_{100 * limit:g}_percent": limit for limit in LIMITS}
    rows = []
    for result in results:
        for kind in _kinds([result]):
            rows.append(_names(result, kind) | mean_figure(result, kind, "auc"))
            for key, limit in keys.items():
                rows[-1] |= mean_figure(result, kind, key, ("bpcer_at_macer", str(limit)))
    columns = [*DETECTOR, _TYPE, Column("auc", "AUC")]
    columns += [rate(key, f"BPCER at MACER {wording.limit(limit)}") for key, limit in keys.items()]
    caption = f'Figures on {test} that depend on no fixed threshold. ISO/IEC 20059 and NIST call BPCER "BSCER".'
    if lacking := [limit for key, limit in keys.items() if any(row[key] is None for row in rows)]:
        macer, images = wording.limit(lacking[0]), round(1 / lacking[0])
        caption += f" BPCER at a MACER of {macer} is left out where there are under {images:,} morph images."
    report.table(f"operating-points-{test}", rows, columns, caption)


def _report_comparisons(report: Report, test: str, comparisons: Sequence[Mapping[str, Any]]) -> None:
    rows = []
    for found in comparisons:
        rows.append({key: found[key] for key in ("first", "second", "same_trials", "left_out")})
        for key in ("eer", "auc", "macer", "bpcer"):
            rows[-1] |= difference_cells(f"{key}_difference", found.get(key))
    columns = [Column("first", "First"), Column("second", "Second"), Column("eer_difference", "EER", wording.points)]
    columns += [Column("eer_difference_significant", "EER differs by more than chance")]
    columns += [Column(f"{key}_difference", key.upper(), wording.points) for key in ("macer", "bpcer")]
    caption = (
        f"The first detector's error rates minus the second's, in percentage points, on all morphs of {test}. "
        "A negative figure favours the first."
    )
    if any(row["eer_difference_low"] is not None for row in rows):
        caption += " The 95% intervals are paired over people."
        caption += " The verdict on chance is stricter, to allow for the number of pairs." * (len(rows) > 1)
    if any(row["left_out"] for row in rows):
        columns.append(Column("left_out", "Trials left out"))
        caption += " A trial that either detector gave no score is left out for both."
    if not all(row["same_trials"] for row in rows):
        caption += " A detector with probes and one without are tested on the same people, but in other trials."
    report.table(f"comparison-{test}", rows, columns, caption)


def _report_seeds(report: Report, test: str, results: Sequence[DetectorResult]) -> None:
    rows = []
    for result in results:
        for kind in _kinds([result]):
            if None not in (eers := [_part(run, kind)["eer"] for run in result.runs]):
                spread = {"seeds": len(eers), "eer_mean": np.mean(eers), "eer_min": min(eers), "eer_max": max(eers)}
                rows.append(_names(result, kind) | spread)
    columns = [*DETECTOR, _TYPE, Column("seeds", "Seeds"), rate("eer_mean", "Mean EER")]
    columns += [rate("eer_min", "Best seed"), rate("eer_max", "Worst seed")]
    caption = f"The EER on {test} over seeds. A detector whose scores do not depend on the seed counts once."
    report.table(f"seeds-{test}", rows, columns, caption)


def _report_sizes(report: Report, test: str, results: Sequence[DetectorResult]) -> None:
    detectors: dict[tuple[Any, ...], dict[str, None]] = {}
    for result in results:
        for kind in _kinds([result]):
            detectors.setdefault((kind, *size_cells(_part(result.runs[0], kind)).items()), {})[result.detector] = None
    rows = [{"detectors": ", ".join(names), "type": kind, **dict(sizes)} for (kind, *sizes), names in detectors.items()]
    caption = f"The people, images and trials of {test} that were scored."
    report.table(f"sizes-{test}", rows, [Column("detectors", "Detectors"), _TYPE, *_SIZES], caption)


def _kinds(results: Sequence[DetectorResult]) -> list[str]:
    """Return the POOL and each attack type that all the detectors met. A lone type is the pool."""
    types = [result.runs[0].summary["types"] for result in results]
    shared = [kind for kind in types[0] if all(kind in others for others in types)]
    return shared if shared and all(len(own) == 1 for own in types) else [POOL, *shared]


def _part(run: Run, kind: str) -> Summary:
    return run.summary["types"].get(kind, run.summary)


def _names(result: DetectorResult, kind: str) -> dict[str, Any]:
    return {"detector": result.detector, "training": result.training, "type": kind}


def _intervals_note(summary: Summary) -> str:
    if "bootstrap" not in summary:
        return ""
    unit = summary["bootstrap"]["unit"]
    over = "over people" if unit == "identity" else f"which takes each {unit} to show other people"
    return f" Under each rate is its 95% interval{',' * (unit != 'identity')} {over}."
