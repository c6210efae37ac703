"""Run an experiment's controls, with the work on images spread over the workers."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import pandas as pd

from synmorph.actors.inputs import InputStore
from synmorph.experiments import controls
from synmorph.experiments.config import Experiment
from synmorph.experiments.grid import Outcome
from synmorph.experiments.results import ResultRow
from synmorph.io.folder import Folder
from synmorph.runtime.progress import progress

FILES = 256  # in a task


def run_controls(
    store: InputStore, experiment: Experiment, outcomes: Sequence[Outcome], models: Folder
) -> dict[str, list[ResultRow]]:
    """The rows of each control that the experiment asks for. Models with shuffled labels are a control themselves."""
    honest = [one for one in outcomes if not experiment.training_sets[one.cell.training].shuffle_labels]
    resamples = experiment.resamples
    each = {
        "metadata": lambda: _metadata(store, honest, resamples),
        "self_morph": lambda: _self_morphs(store, honest, models),
        "kinds": lambda: [one.cell.names | row for one in honest for row in controls.kind_rows(one.scored, resamples)],
    }
    return {name: each[name]() for name in experiment.controls}


def _metadata(store: InputStore, outcomes: Sequence[Outcome], resamples: int) -> list[ResultRow]:
    cells = {(one.cell.training, one.cell.test): one.cell for one in outcomes[::-1] if one.cell.recipe.detector.learns}
    if not cells:
        return []
    images = pd.concat([trials for cell in cells.values() for trials in (cell.recipe.train, cell.trials)])
    groups = images.drop_duplicates("image_sha256").groupby("dataset")
    chunks = [(Folder(at), rows[start : start + FILES]) for at, rows in groups for start in range(0, len(rows), FILES)]
    found = store.pool.map(controls.file_traits, [(folder, rows["image"].tolist()) for folder, rows in chunks])
    traits = pd.concat(pd.DataFrame(values, chunks[place][1]["image_sha256"]) for place, values in found)
    return [
        {"training": training, "test": test} | row
        for (training, test), cell in reversed(cells.items())
        for row in controls.metadata_rows(cell.recipe.train, cell.trials, traits, resamples)
    ]


def _self_morphs(store: InputStore, outcomes: Sequence[Outcome], models: Folder) -> list[ResultRow]:
    alike = defaultdict(list)  # models that are shown the same morphs
    for outcome in outcomes:
        alike[outcome.cell.test, outcome.info.differential].append(outcome)
    groups, tasks = list(alike.values()), []
    for group in groups:
        trials = group[0].cell.trials
        dataset = Folder(trials["dataset"].iloc[0])
        located = store.locate(dataset, trials[trials["label"] == "bonafide"])
        cases = [[located.get(key) for key in case] for case in controls.self_morph_cases(trials).to_numpy()]
        tasks.append(([models / outcome.cell.model for outcome in group], dataset, cases))
    scores: dict[int, np.ndarray] = {}
    with progress("Morphing people with themselves", len(tasks)) as advance:
        for place, found in store.pool.map(controls.score_self_morphs, tasks):
            scores[place] = found
            advance(1)
    return [
        outcome.cell.names | row
        for place, group in enumerate(groups)
        for outcome, own in zip(group, scores[place], strict=True)
        for row in controls.self_morph_rows(own, outcome.info.threshold)
    ]
