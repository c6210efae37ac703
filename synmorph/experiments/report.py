"""Measure an experiment's outcomes, and assemble its score files, tables, plots and page."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from synmorph.evaluation import wording
from synmorph.evaluation.comparison import DetectorResult, Run, compare
from synmorph.evaluation.dataset_report import dataset_name
from synmorph.evaluation.detection_answer import detection_answer
from synmorph.evaluation.detection_section import DETECTOR, THRESHOLD, report_detection, report_groups
from synmorph.evaluation.error_rates import error_rates
from synmorph.evaluation.report import Report
from synmorph.evaluation.report_tables import Column, rate, whole
from synmorph.evaluation.trial_columns import trial_column, with_columns
from synmorph.experiments.config import Experiment
from synmorph.experiments.grid import Outcome
from synmorph.experiments.results import (
    ResultRow,
    model_row,
    overlap_words,
    result_rows,
    score_table,
    score_table_name,
)
from synmorph.experiments.robustness import Degraded
from synmorph.experiments.robustness_section import report_robustness, robustness_rows
from synmorph.io.tables import csv_bytes
from synmorph.runtime.progress import progress

RESULTS = "results.csv"
MAX_SENTENCES = 2  # the answer gives the robustness of this many detectors, the best first

_MODEL = [*DETECTOR, Column("seed", "Seed", whole)]
_TEST, _AUC = Column("test", "Test set"), Column("auc", "AUC")
_SANITY_CHECKS = {
    "metadata": (
        "A random forest that sees no pixel. An AUC far from 0.5 means that the files give the label away.",
        [
            DETECTOR[1],
            _TEST,
            Column("reads", "It reads"),
            Column("type", "Morphs"),
            Column("bonafide", "Bona fide images"),
            Column("morph", "Morph images"),
            _AUC,
        ],
    ),
    "self_morph": (
        "Bona fide test images as they are, and after the ubo morph with the same person. "
        "A detector that calls these morphs sees the processing, not the second person.",
        [
            *_MODEL,
            _TEST,
            Column("morphed", "Morphed"),
            Column("people", "People"),
            Column("mean_score", "Mean score"),
            THRESHOLD,
            Column("called_morph", "Called morphs"),
        ],
    ),
    "kinds": (
        "How well the scores tell two kinds of bona fide apart. At an AUC of 0.5 they do not.",
        [
            *_MODEL,
            _TEST,
            Column("first", "First kind"),
            Column("second", "Second kind"),
            Column("first_trials", "Trials of the first"),
            Column("second_trials", "Trials of the second"),
            _AUC,
        ],
    ),
}


def assemble_report(
    experiment: Experiment,
    outcomes: Sequence[Outcome],
    degraded: Sequence[Degraded],
    sanity_checks: Mapping[str, list[ResultRow]],
) -> tuple[Report, dict[str, Any]]:
    """Return the report, which is not yet written, and what its `report.json` is to hold."""
    report, runs, columns = Report(experiment.title), {}, [*experiment.groups, *experiment.columns]
    with progress("Measuring", len(outcomes)) as advance:
        for outcome in outcomes:
            table = score_table(outcome, outcome.scored["score"], columns)
            report.files[score_table_name(outcome.cell)] = csv_bytes(table)
            runs[outcome] = _measure(outcome, experiment.resamples)
            advance(1)
    for one in degraded:
        table = score_table(one.outcome, one.scores, columns)
        report.files[score_table_name(one.outcome.cell, one.condition)] = csv_bytes(table)
    summary: dict[str, Any] = {
        "answer": [],
        "config": experiment.model_dump(mode="json"),
        "results": [row for outcome, run in runs.items() for row in result_rows(outcome.cell, run.summary)],
        "comparisons": [],
        "groups": [],
        "robustness": robustness_rows(degraded, experiment.resamples),
        "models": [model_row(first) for first, *_ in _grouped(outcomes, "detector", "training", "seed").values()],
        "controls": sanity_checks,
    }
    report.files[RESULTS] = csv_bytes(pd.DataFrame(summary["results"]))

    if experiment.about:
        report.text(experiment.about)
    for (test,), own in _grouped(outcomes, "test").items():
        _report_test(report, summary, experiment, test, {outcome: runs[outcome] for outcome in own})
    if experiment.tsne:
        _report_embeddings(report, outcomes)
    if sanity_checks:
        report.heading("Sanity checks")
    for name, rows in sanity_checks.items():
        caption, shown = _SANITY_CHECKS[name]
        if rows:
            report.table(f"sanity-check-{name}", rows, shown, caption)
        else:
            report.text(f"The check {name} does not apply to these detectors and test sets.")
    _report_models(report, experiment, summary["models"])
    report.answer(summary["answer"])
    return report, summary


def _measure(outcome: Outcome, resamples: int, group: str | None = None) -> Run:
    table = outcome.scored.drop(columns="group")
    if group:
        table, group = with_columns(table, outcome.cell.dataset.manifest, [group]), trial_column(group)
    options: dict[str, Any] = {"threshold": outcome.threshold, "group": group, "resamples": resamples}
    return Run(table, error_rates(table, allow_reversed=True, **options))


def _report_test(
    report: Report, summary: dict[str, Any], experiment: Experiment, test: str, runs: Mapping[Outcome, Run]
) -> None:
    """Add one test set's part to the report and to the `summary`."""
    results, dataset = _detector_results(experiment, runs), next(iter(runs)).cell.dataset
    shuffled = {outcome.cell.training for outcome in runs if outcome.cell.is_shuffled}
    contenders = [result for result in results if result.training not in shuffled] or results
    comparisons = compare(contenders, experiment.resamples)
    summary["comparisons"] += [{"test": test} | found for found in comparisons]

    splits = experiment.test_sets[test].splits
    origin = f"the {wording.listed(splits)} split{'s' * (len(splits) > 1)} of the dataset {dataset_name(dataset)}"
    people = max(run.summary["people"] or 0 for run in runs.values())
    warnings = [
        f"{training} overlaps the test set {test} ({overlap_words(first.cell)}), which flatters those figures."
        for (training,), (first, *_) in _grouped(list(runs), "training").items()
        if first.cell.overlap
    ]
    opening = f"On {test} ({origin}{f', {wording.people(people)}' if people else ''}):"
    summary["answer"].append(" ".join([opening, detection_answer(contenders, comparisons), *warnings]))

    report.heading(f"Test set {test}")
    report.text(f"This is {origin}, whose faces are {'generated' if dataset.is_synthetic else 'imported'}.")
    for warning in warnings:
        report.text(warning, warning=True)
    report_detection(report, test, results, comparisons)

    if groups := [name for name in experiment.groups if name in dataset.manifest]:
        report.heading(f"Groups in {test}")
    kept = [run for result in contenders for run in result.runs]
    for column in groups:
        measured = []
        for outcome in (outcome for outcome, run in runs.items() if any(run is one for one in kept)):
            found = _measure(outcome, experiment.resamples, column).summary
            summary["groups"].append(
                outcome.cell.names | {"column": column} | {key: found[key] for key in ("groups", "group_gaps")}
            )
            seed = {} if len(kept) > len(contenders) else {"seed": None}
            measured.append((outcome.cell.names | seed, found))
        report_groups(report, test, column, measured)

    if rows := [row for row in summary["robustness"] if row["test"] == test]:
        report.heading(f"Robustness on {test}")
        sentences = report_robustness(report, test, rows, contenders)
        summary["answer"].append(" ".join([f"Robustness on {test}:", *sentences[:MAX_SENTENCES]]))


def _detector_results(experiment: Experiment, runs: Mapping[Outcome, Run]) -> list[DetectorResult]:
    """Gather each detector's seeds. Seeds that all gave the same scores count once."""
    results, several = [], len(experiment.training_sets) > 1
    for (detector, training), seeds in _grouped(list(runs), "detector", "training").items():
        if all(outcome.scored["score"].equals(seeds[0].scored["score"]) for outcome in seeds):
            seeds = seeds[:1]
        name = f"{detector} ({training})" if training and several else detector
        results.append(DetectorResult(name, [runs[outcome] for outcome in seeds], detector, training))
    return results


def _report_embeddings(report: Report, outcomes: Sequence[Outcome]) -> None:
    from synmorph.experiments.tsne import tsne_plot  # scikit-learn is slow to import

    plots = {}
    spatial = [outcome for outcome in outcomes if outcome.vectors.shape[1] > 1]
    for (detector, training, seed), group in _grouped(spatial, "detector", "training", "seed").items():
        title = f"{detector}, trained on {training} with seed {seed}" if training else detector
        plots[f"tsne {detector} {training} {seed}" if training else f"tsne {detector}"] = tsne_plot(
            group, title, report.palette
        )
    if plots:
        report.heading("Embeddings")
        report.plots(plots, "t-SNE of each model's embeddings of the test sets, with the number of trials in brackets.")


def _report_models(report: Report, experiment: Experiment, rows: Sequence[ResultRow]) -> None:
    report.heading("Models")
    columns = [
        *_MODEL,
        Column("model", "Model", detail=lambda row: "" if pd.isna(row.get("network")) else row["network"]),
    ]
    columns += [Column("bonafide", "Bona fide training trials", whole), Column("morph", "Morph training trials", whole)]
    columns += [Column("images_seen", "Images seen", whole), rate("dev_eer", "EER on dev"), THRESHOLD]
    caption = "Each model, with a hash of its weights and settings."
    for name, chosen in experiment.training_sets.items():
        sources = wording.listed(dataset_name(experiment.datasets[role]) for role in chosen.data)
        caption += f" {name} comes from {sources}{', with shuffled labels' * chosen.shuffle_labels}."
    if experiment.training_sets:
        caption += " A model that was trained here has its threshold from the dev split."
    report.table("models", rows, columns, caption)
    if experiment.ready_detectors:
        names = wording.listed(experiment.ready_detectors)
        report.text(
            f"synmorph did not train {names} here, and cannot tell whether the test sets were part of the training."
        )


def _grouped(outcomes: Sequence[Outcome], *keys: str) -> dict[tuple[Any, ...], list[Outcome]]:
    groups = defaultdict(list)
    for outcome in outcomes:
        groups[tuple(outcome.cell.names[key] for key in keys)].append(outcome)
    return groups
