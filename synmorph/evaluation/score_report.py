"""Measure detectors' score tables for `metrics det`, and write their plot and report."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from synmorph.errors import SynmorphError
from synmorph.evaluation.comparison import DetectorResult, Run, align, compare
from synmorph.evaluation.detection_answer import detection_answer
from synmorph.evaluation.error_rates import POOL, Summary, error_rates
from synmorph.evaluation.score_tables import Scores
from synmorph.io.output_folder import OutputFolder

TEST = "scores"


def named(scores: Scores | Sequence[Scores] | Mapping[str, Scores]) -> dict[str, Scores]:
    """Name each detector after its file, or else after the parts of its path that the others lack."""
    if isinstance(scores, Mapping):
        return dict(scores)
    sources = [scores] if isinstance(scores, str | os.PathLike | pd.DataFrame) else list(scores)
    paths = [Path(f"detector {n}" if isinstance(one, pd.DataFrame) else one) for n, one in enumerate(sources, 1)]
    own_parts = [[part for part in path.parts if any(part not in other.parts for other in paths)] for path in paths]
    for names in ([path.stem for path in paths], map("/".join, own_parts)):
        if len(found := dict(zip(names, sources, strict=True))) == len(sources) and "" not in found:
            return found
    return {f"{path} ({n})": source for n, (path, source) in enumerate(zip(paths, sources, strict=True), 1)}


def for_each(given: Any, names: Sequence[str], what: str) -> dict[str, Any]:
    """Spread an option over the detectors. It is one value for all, a value for each in turn, or values by name."""
    if isinstance(given, Mapping):
        if unknown := [name for name in given if name not in names]:
            raise SynmorphError(f"A {what} is given for {unknown[0]}, which is none of {', '.join(names)}.")
        return {name: given.get(name) for name in names}
    values = list(given) if isinstance(given, list | tuple) else [given]
    if len(values) == 1 and (what == "threshold" or values[0] is None):
        values *= len(names)
    if len(values) != len(names):
        raise SynmorphError(f"Give a {what} for each score file in turn: there are {len(values)} for {len(names)}.")
    return dict(zip(names, values, strict=True))


def measure_detectors(
    scored: Mapping[str, pd.DataFrame],
    dev: Mapping[str, pd.DataFrame | None],
    thresholds: Mapping[str, float | None],
    **options: Any,
) -> tuple[list[DetectorResult], Summary]:
    """Return each detector's result, and the summary. `options` are those of `error_rates`."""
    if not scored:
        raise SynmorphError("Name at least one table of scores.")
    results, several = [], len(scored) > 1
    for name, table in (align(scored) if several else scored).items():
        try:
            summary = error_rates(table, dev[name], threshold=thresholds[name], **options)
        except SynmorphError as error:
            raise SynmorphError(f"{name}: {error}" if several else str(error)) from None
        results.append(DetectorResult(name, [Run(table, summary)], name))
    if not several:
        return results, summary
    comparisons = compare(results, options["resamples"], options["seed"])
    summaries = {result.name: result.runs[0].summary for result in results}
    return results, {
        "answer": [detection_answer(results, comparisons)],
        "detectors": summaries,
        "comparisons": comparisons,
        "warnings": [f"{name}: {warning}" for name, own in summaries.items() for warning in own["warnings"]],
    }


def write_plot(results: Sequence[DetectorResult], path: str | Path) -> None:
    """Draw several detectors' pooled curves, or one detector's curve for each attack type."""
    from synmorph.evaluation.detection_section import detectors_plot, types_plot  # Matplotlib is slow to import
    from synmorph.evaluation.plots import Palette, save_plot

    if len(results) > 1:
        save_plot(detectors_plot(results, POOL, "DET curves", Palette()), path)
    else:
        save_plot(types_plot(results[0].runs[0], results[0].name), path)


def write_report(results: Sequence[DetectorResult], summary: Summary, group: str | None, folder: OutputFolder) -> None:
    from synmorph.evaluation.detection_section import report_detection, report_groups  # Matplotlib is slow to import
    from synmorph.evaluation.report import Report

    report, comparisons = Report("Detection report"), summary.get("comparisons", [])
    report.answer([detection_answer(results, comparisons)])
    for warning in summary["warnings"]:
        report.text(warning, warning=True)
    report.heading("Error rates")
    report_detection(report, TEST, results, comparisons)
    if results[0].runs[0].summary["groups"]:
        report.heading("Groups")
        measured = [({"detector": result.name}, result.runs[0].summary) for result in results]
        report_groups(report, TEST, group or "group", measured)
    report.write(folder, summary)
