"""Write an experiment's score files, tables, plots and page."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from synmorph.evaluation.error_rates import POOL, det_curves
from synmorph.evaluation.plots import det_figure
from synmorph.evaluation.report import Report, percent
from synmorph.experiments.config import Experiment
from synmorph.experiments.grid import Outcome
from synmorph.experiments.results import ResultRow, model_row, result_rows, score_table
from synmorph.io.tables import write_table
from synmorph.runtime.progress import progress

SCORES = "scores"
MAX_CURVES = 8  # in one plot. Beyond that, each detector gets its own.

_RATES = ("eer", "eer_low", "eer_high", "bpcer@macer=0.1", "bpcer@macer=0.05", "macer", "bpcer", "dev_eer")
_FORMATS: dict[str, Callable[[Any], str]] = dict.fromkeys(_RATES, percent) | {"images_seen": "{:,.0f}".format}
_CONTROLS = {
    "metadata": "A random forest that sees no pixel. An AUC far from 0.5 means that the files give the label away.",
    "self_morph": "Bona fide test images as they are, and after the ubo morph with the same person. "
    "A detector that calls these morphs sees the processing, not the second person.",
    "kinds": "How well the scores tell two kinds of bona fide apart. At an AUC of 0.5 they do not.",
}


def write_report(
    folder: Path, experiment: Experiment, outcomes: Sequence[Outcome], controls: Mapping[str, list[ResultRow]]
) -> dict[str, Any]:
    """Returns what `report.json` holds."""
    results = []
    with progress("Measuring", len(outcomes)) as advance:
        for outcome in outcomes:
            name = "{detector}/{training}/seed-{seed}/{test}.csv".format_map(outcome.cell.names)
            write_table(score_table(outcome), folder / SCORES / name)
            results += result_rows(outcome, experiment.resamples)
            advance(1)
    models = [model_row(first) for first, *_ in _grouped(outcomes, "detector", "training", "seed").values()]

    report = Report(folder, experiment.title)
    if experiment.about:
        report.text(experiment.about)
    for (training, test), (first, *_) in _grouped(outcomes, "training", "test").items():
        if first.cell.overlap:
            shared = ", ".join(f"{kind} {count:,}" for kind, count in first.cell.overlap.items())
            report.text(f"{training} overlaps the test set {test} ({shared}), which flatters those figures.", True)
    _error_rates(report, pd.DataFrame(results), experiment.resamples)
    _det_plots(report, outcomes)
    if experiment.tsne:
        _tsne_plots(report, outcomes)
    if any(controls.values()):
        report.heading("Controls")
    for name in filter(controls.get, controls):
        report.table(f"control-{name}", pd.DataFrame(controls[name]), _CONTROLS[name])
    report.heading("Models")
    caption = "With the counts of their training trials. The best candidate and the threshold are chosen on dev."
    report.table("models", pd.DataFrame(models).dropna(axis=1, how="all"), caption, _FORMATS)

    summary = {"config": experiment.model_dump(mode="json"), "results": results, "models": models, "controls": controls}
    report.write(summary)
    return summary


def _error_rates(report: Report, results: pd.DataFrame, resamples: int) -> None:
    report.heading("Error rates")
    intervals = f" Low and high bound a 95% interval from {resamples:,} resamples of the people." if resamples else ""
    report.text(f"Each morph type is set against all bona fides. MACER and BPCER are at dev's threshold.{intervals}")
    write_table(results, report.folder / "results.csv")
    for test, rows in results.groupby("test", sort=False):
        dull = [
            name for name, usual in (("seed", 0), ("failures", 0), ("overlap", "none")) if (rows[name] == usual).all()
        ]
        shown = rows.drop(columns=["test", "auc_low", "auc_high", *dull]).dropna(axis=1, how="all")
        report.table(f"test-{test}", shown, f"On the test set {test}.", _FORMATS)
    if results["seed"].nunique() > 1:
        eers = results.groupby(["detector", "training", "test", "type"], sort=False)["eer"]
        spread = eers.agg(seeds="count", eer="mean", eer_low="min", eer_high="max").reset_index()
        report.table("seeds", spread, "The EER over seeds: its mean, lowest and highest.", _FORMATS)


def _det_plots(report: Report, outcomes: Sequence[Outcome]) -> None:
    report.heading("DET curves")
    for (training, seed, test), group in _grouped(outcomes, "training", "seed", "test").items():
        each = {}
        for outcome in group:
            curves, morphs = det_curves(outcome.scored), outcome.scored.query("label == 'morph'")["type"]
            pool = curves.pop(POOL)
            named = (curves or {morphs.iloc[0]: pool}).items()
            each[outcome.cell.detector] = {f"{outcome.cell.detector}, {kind}": curve for kind, curve in named}
        together = {name: curve for curves in each.values() for name, curve in curves.items()}
        for detector, curves in ({"": together} if len(together) <= MAX_CURVES else each).items():
            figure = det_figure(curves, f"{training} \N{RIGHTWARDS ARROW} {test}")
            caption = f"Trained on {training} with seed {seed}, and tested on {test}."
            report.figure(f"det {training} {seed} {test} {detector}", figure, caption)


def _tsne_plots(report: Report, outcomes: Sequence[Outcome]) -> None:
    from synmorph.experiments.tsne import tsne_figure

    spatial = [outcome for outcome in outcomes if outcome.vectors.shape[1] > 1]
    if spatial:
        report.heading("Embeddings")
    for (detector, training, seed), group in _grouped(spatial, "detector", "training", "seed").items():
        caption = f"t-SNE of the embeddings that {detector} gives, trained on {training} with seed {seed}."
        report.figure(f"tsne {detector} {training} {seed}", tsne_figure(group, f"{detector}, {training}"), caption)


def _grouped(outcomes: Sequence[Outcome], *keys: str) -> dict[tuple[Any, ...], list[Outcome]]:
    groups = defaultdict(list)
    for outcome in outcomes:
        groups[tuple(outcome.cell.names[key] for key in keys)].append(outcome)
    return groups
