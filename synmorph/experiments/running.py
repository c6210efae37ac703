"""Train and score an experiment's cells. Models and scores are kept as they finish, so a second run resumes."""

import itertools
from collections.abc import Sequence

import numpy as np
import safetensors.numpy

from synmorph.detectors.detector import Detector
from synmorph.detectors.model import PortableModel, load_model, portable_model
from synmorph.detectors.training import jobs
from synmorph.detectors.training.fitting import train_models
from synmorph.detectors.training.input_store import InputStore
from synmorph.detectors.training.trials import require_both_classes
from synmorph.experiments.grid import Cell, Outcome, scores_file
from synmorph.experiments.score_files import FileScores
from synmorph.io.folder import Folder
from synmorph.runtime.progress import progress
from synmorph.toolkit import Toolkit


def required_models(cells: Sequence[Cell]) -> set[str]:
    """Return the files of the model store that the cells' detectors need."""
    trained = {name for cell in cells if cell.recipe for name in cell.recipe.detector.models}
    return trained | {
        name for cell in cells if isinstance(cell.source, PortableModel) for name in cell.source.info.models
    }


def run_cells(store: InputStore, cells: Sequence[Cell], models: Folder, toolkit: Toolkit) -> list[Outcome]:
    train_models(store, {(models / cell.folder).location: cell.recipe for cell in cells if cell.recipe})
    loaded: dict[str, tuple[PortableModel, Detector]] = {}
    for cell in cells:
        if cell.recipe and cell.folder not in loaded:
            loaded[cell.folder] = portable_model(models / cell.folder, trusted=True), cell.recipe.detector
        elif isinstance(cell.source, PortableModel) and cell.folder not in loaded:
            loaded[cell.folder] = cell.source, load_model(cell.source, toolkit).detector

    scored_here = [cell for cell in cells if cell.folder in loaded]
    store.gather([(loaded[cell.folder][1], cell.trials) for cell in scored_here])
    queues, usable = {}, {}
    for cell in scored_here:
        model, detector = loaded[cell.folder]
        inputs, usable[cell] = store.take(detector, cell.trials)
        acquired, folder = cell.trials[usable[cell]], models / cell.folder
        require_both_classes(acquired, f"The test set {cell.test}", detector.differential)
        if not folder.exists(file := scores_file(acquired)) and (cell.folder, file) not in queues:
            task = folder, inputs, file, model
            queues[cell.folder, file] = store.executor.map(jobs.score, [task], detector.resources.score)
    with progress("Scoring test sets", len(queues)) as advance:
        for _ in itertools.chain(*queues.values()):
            advance(1)

    return [
        Outcome(cell, None, cell.source.threshold, cell.trials.assign(score=cell.source.scores))
        if isinstance(cell.source, FileScores)
        else _read_outcome(cell, loaded[cell.folder][0], usable[cell], models / cell.folder)
        for cell in cells
    ]


def _read_outcome(cell: Cell, model: PortableModel, usable: np.ndarray, folder: Folder) -> Outcome:
    acquired = cell.trials[usable]
    found = safetensors.numpy.load(folder.read(scores_file(acquired)))
    scored = cell.trials.assign(score=acquired.assign(score=found["scores"])["score"])
    types = acquired["type"].where(acquired["label"] == "morph", "bona fide").iloc[found["rows"]]
    threshold = model.info.threshold if cell.threshold is None else cell.threshold
    return Outcome(cell, model, threshold, scored, found["vectors"], types.tolist())
