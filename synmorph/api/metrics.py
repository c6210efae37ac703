"""Figures from score files. Each job imports what it needs when it runs, since start-up is most of its time."""

from pathlib import Path
from typing import Any


def map_metrics(
    scores: str | Path, frs: str | Path, *, plot: str | Path | None = None, sotamd: bool = False
) -> dict[str, Any]:
    """Attack potential from a folder in the MAP authors' layout, or from a scored CSV of trials.

    `frs` is the JSON file of thresholds. `sotamd` adds the published SOTAMD matrix to the `plot`.
    """
    from synmorph.evaluation.attack_potential import attack_potential
    from synmorph.evaluation.map_files import read_frs_info, read_score_folder

    info = read_frs_info(frs)
    if Path(scores).is_dir():
        found = read_score_folder(Path(scores), info)
    else:
        from synmorph.evaluation.score_tables import read_scored_trials

        found = read_scored_trials(scores, info)
    summary = attack_potential(found.recognisers, attempts=found.attempts, types=found.types)
    left_out = f"Morphs with scores for one parent only are left out: {len(found.left_out):,}, such as "
    summary["warnings"] = [f"{left_out}{name}." for name in found.left_out[:1]]
    if plot:
        from synmorph.evaluation import plots, published

        matrices = {name: part["map"] for name, part in (summary["types"] or {"Morphs": summary}).items()}
        reference = {published.SOTAMD_NAME: published.SOTAMD_MAP} if sotamd else {}
        plots.save_figure(plots.map_figure(matrices | reference), plot)
    return summary


def det_metrics(
    scores: str | Path,
    dev: str | Path | None = None,
    *,
    threshold: float | None = None,
    resamples: int = 1000,
    seed: int = 0,
    negate: bool = False,
    allow_reversed: bool = False,
    plot: str | Path | None = None,
) -> dict[str, Any]:
    """A detector's error rates from a CSV of labels and scores; see `error_rates`.

    `negate` is for scores in which higher means bona fide. Thresholds then apply to the negated scores.
    """
    from synmorph.evaluation.error_rates import det_curves, error_rates
    from synmorph.evaluation.score_tables import read_detector_scores

    tables = [read_detector_scores(path) for path in (scores, dev) if path is not None]
    if negate:
        tables = [table.assign(score=-table["score"]) for table in tables]
    summary = error_rates(*tables, threshold=threshold, resamples=resamples, seed=seed, allow_reversed=allow_reversed)
    if plot:
        from synmorph.evaluation import plots

        plots.save_figure(plots.det_figure(det_curves(tables[0])), plot)
    return summary
