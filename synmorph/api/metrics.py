"""Figures from score files. Each job imports what it needs when it runs, since start-up is most of its time."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from synmorph.errors import SynmorphError
from synmorph.io.output_folder import OutputFolder
from synmorph.io.outputs import check_output

if TYPE_CHECKING:
    from synmorph.evaluation.score_tables import Scores


def map_metrics(
    scores: "Scores",
    frs: str | Path | Mapping[str, Sequence[float | bool]],
    *,
    plot: str | Path | None = None,
    sotamd: bool = False,
    out: str | Path | None = None,
    morph_label: int | None = None,
    allow_reversed: bool = False,
) -> dict[str, Any]:
    """Measure attack potential from a folder in the MAP authors' layout, or from a file or DataFrame of scored trials.

    `frs` holds the thresholds, as a JSON file or a mapping. `out` is a folder for a report with the tables and plots,
    and `sotamd` adds the published SOTAMD matrix to the plots.
    """
    from synmorph.evaluation.attack_potential import attack_potential
    from synmorph.evaluation.map_direction import reversed_scores
    from synmorph.evaluation.map_files import read_frs_info, read_score_folder

    info = read_frs_info(frs)
    folder = Path(scores) if isinstance(scores, str | os.PathLike) and Path(scores).is_dir() else None
    report = _open_outputs(plot, out, [scores, frs, *(folder / f"{name}.txt" for name in info if folder)])
    if folder:
        found = read_score_folder(folder, info)
    else:
        from synmorph.evaluation.score_tables import read_scored_trials

        found = read_scored_trials(scores, info, morph_label)
    if (warnings := reversed_scores(found.recognisers)) and not allow_reversed:
        remedy = "Correct is_similarity among the thresholds, or measure the scores as they are (--allow-reversed)."
        raise SynmorphError(f"{warnings[0]} {remedy}")
    summary = attack_potential(found.recognisers, attempts=found.attempts, types=found.types)
    left_out = f"Morphs with scores for one parent only are left out: {len(found.left_out):,}, such as "
    summary["warnings"] = warnings + [f"{left_out}{name}." for name in found.left_out[:1]]
    if plot or report:
        from synmorph.evaluation import attack_section

        if plot:
            attack_section.write_map_plot(summary, sotamd, plot)
        if report:
            attack_section.write_map_report(summary, sotamd, report)
    return summary


def det_metrics(
    scores: "Scores | Sequence[Scores] | Mapping[str, Scores]",
    dev: "Scores | Sequence[Scores] | Mapping[str, Scores] | None" = None,
    *,
    threshold: float | Sequence[float] | Mapping[str, float] | None = None,
    group: str | None = None,
    morph_label: int | None = None,
    resamples: int = 1000,
    seed: int = 0,
    negate: bool = False,
    allow_reversed: bool = False,
    plot: str | Path | None = None,
    out: str | Path | None = None,
) -> dict[str, Any]:
    """Measure a detector's error rates from a file or DataFrame of labels and scores, as docs/metrics.md describes.

    Several tables of the same trials, in a list or by name, are also compared in pairs. Each then has its own `dev`,
    and may have its own `threshold`. `negate` is for scores in which higher means bona fide, and thresholds then apply
    to the negated scores. `out` is a folder for a report with the tables and plots.
    """
    from synmorph.evaluation import score_report
    from synmorph.evaluation.score_tables import read_detector_scores

    def read(source: "Scores | None") -> Any:
        if source is None:
            return None
        table = read_detector_scores(source, morph_label)
        return table.assign(score=-table["score"]) if negate else table

    sources = score_report.named(scores)
    dev_sources = score_report.for_each(dev, list(sources), "dev file")
    thresholds = score_report.for_each(threshold, list(sources), "threshold")
    report = _open_outputs(plot, out, [*sources.values(), *dev_sources.values()])
    tables, dev_tables = ({name: read(one) for name, one in given.items()} for given in (sources, dev_sources))
    results, summary = score_report.measure_detectors(
        tables, dev_tables, thresholds, group=group, resamples=resamples, seed=seed, allow_reversed=allow_reversed
    )
    if plot:
        score_report.write_plot(results, plot)
    if report:
        score_report.write_report(results, summary, group, report)
    return summary


def _open_outputs(plot: str | Path | None, out: str | Path | None, inputs: Sequence[object]) -> OutputFolder | None:
    """Check both outputs before any work, and return the report's folder if there is one."""
    files = [one for one in inputs if isinstance(one, str | os.PathLike)]
    if plot:
        from synmorph.evaluation.plots import plot_format

        check_output(plot, files)
        plot_format(plot)
    if not out:
        return None
    from synmorph.evaluation.report import report_folder

    return report_folder(out, files)
