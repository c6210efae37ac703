"""Train and score an experiment's cells on Ray. Models and scores are kept as they finish, so a second run resumes."""

from collections.abc import Sequence

import numpy as np
import safetensors.numpy

from synmorph.actors.inputs import InputStore
from synmorph.actors.training import train_models
from synmorph.detectors.model import read_model_info
from synmorph.detectors.training import jobs
from synmorph.detectors.training.trials import require_both_classes
from synmorph.experiments.grid import Cell, Outcome, scores_file
from synmorph.io.folder import Folder
from synmorph.runtime.progress import progress


def run_cells(store: InputStore, cells: Sequence[Cell], models: Folder) -> list[Outcome]:
    train_models(store, {(models / cell.model).location: cell.recipe for cell in cells})
    store.gather([(cell.recipe.detector, cell.trials) for cell in cells])
    tasks, usable = {}, {}
    for cell in cells:
        inputs, usable[cell] = store.take(cell.recipe.detector, cell.trials)
        acquired, folder = cell.trials[usable[cell]], models / cell.model
        require_both_classes(acquired, f"The test set {cell.test}", cell.recipe.detector.differential)
        if not folder.exists(file := scores_file(acquired)):
            tasks[cell.model, file] = folder, inputs, file

    with progress("Scoring test sets", len(tasks)) as advance:
        for _ in store.pool.map(jobs.score, tasks.values()):
            advance(1)
    return [_outcome(cell, usable[cell], models / cell.model) for cell in cells]


def _outcome(cell: Cell, usable: np.ndarray, model: Folder) -> Outcome:
    acquired = cell.trials[usable]
    found = safetensors.numpy.load(model.read(scores_file(acquired)))
    scored = cell.trials.assign(score=acquired.assign(score=found["scores"])["score"])
    types = acquired["type"].where(acquired["label"] == "morph", "bona fide")
    return Outcome(cell, read_model_info(model), scored, found["vectors"], types.iloc[found["rows"]])
