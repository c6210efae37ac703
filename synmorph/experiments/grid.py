"""Lay an experiment out as cells, and check all of it before anything is trained."""

import hashlib
import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from typing import Any

import numpy as np
import pandas as pd

from synmorph.arrays import Floats
from synmorph.datasets.dataset import Dataset
from synmorph.datasets.pseudonyms import require_columns
from synmorph.detectors.model import PortableModel, portable_model
from synmorph.detectors.training.leakage import FaceGuard, Overlap, check_overlap
from synmorph.detectors.training.recipe import Recipe
from synmorph.detectors.training.trials import require_both_classes, select
from synmorph.errors import SynmorphError
from synmorph.experiments.config import Experiment, ReadyModel
from synmorph.experiments.score_files import FileScores, ScoreFile
from synmorph.toolkit import Toolkit


@dataclass(frozen=True, eq=False)
class Cell:
    """One model on one test set. Only a model that the experiment trains has a training set and a seed."""

    detector: str
    test: str
    dataset: Dataset
    trials: pd.DataFrame
    source: Recipe | PortableModel | FileScores
    training: str | None = None
    overlap: Mapping[Overlap, int] = field(default_factory=dict)
    threshold: float | None = None
    """A threshold that takes the place of the model's own."""

    @property
    def recipe(self) -> Recipe | None:
        return self.source if isinstance(self.source, Recipe) else None

    @property
    def is_shuffled(self) -> bool:
        return bool(self.recipe and self.recipe.shuffle)

    @property
    def is_differential(self) -> bool:
        return bool(self.trials["probe_id"].notna().any())

    @property
    def names(self) -> dict[str, Any]:
        seed = self.recipe.seed if self.recipe else None
        return {"detector": self.detector, "training": self.training, "seed": seed, "test": self.test}

    @cached_property
    def folder(self) -> str:
        """The name of its model's folder. Cells with one recipe share it, across experiments too."""
        if isinstance(self.source, Recipe):
            return f"{self.source.name.replace(':', '.')}-{self.source.key}"
        return f".ready/{hashlib.sha256(self.source.name.encode()).hexdigest()[:16]}"

    @property
    def fingerprint(self) -> str:
        """A name that changes whenever the cell's scores would."""
        return f"{self.folder}/{scores_file(self.trials)}"


@dataclass(frozen=True, eq=False)
class Outcome:
    cell: Cell
    model: PortableModel | None
    """None for scores that came from a file."""
    threshold: float | None
    scored: pd.DataFrame
    """The cell's trials with their `score`, which is NaN for a failure to acquire."""
    vectors: Floats = field(default_factory=lambda: np.empty((0, 0)))
    """The model's embeddings of some of the trials."""
    vector_types: Sequence[str] = ()


def lay_out(experiment: Experiment, toolkit: Toolkit) -> list[Cell]:
    datasets = {role: Dataset(location) for role, location in experiment.locations().items()}

    @cache
    def test_set(name: str, differential: bool) -> tuple[Dataset, pd.DataFrame]:
        test = experiment.test_sets[name]
        trials = select(dataset := datasets[test.dataset], test, differential, test.splits)
        require_both_classes(trials, f"The test set {name}, from {dataset.folder},", differential)
        return dataset, trials

    def trained() -> Iterator[Cell]:
        for (training, chosen), (name, (kind, detector)) in itertools.product(
            experiment.training_sets.items(), experiment.make_detectors(toolkit).items()
        ):
            if chosen.shuffle_labels and not detector.learns:
                continue
            parts = [(datasets[role], part) for role, part in chosen.data.items()]
            for seed in dict.fromkeys(experiment.seeds if detector.learns else experiment.seeds[:1]):
                recipe = Recipe.of(kind, detector, parts, seed, chosen.shuffle_labels)
                for test in experiment.tests_of(training):
                    cell = Cell(name, test, *test_set(test, detector.differential), recipe, training)
                    yield with_overlap(cell, experiment)

    def ready() -> Iterator[Cell]:
        for name, given in experiment.ready_detectors.items():
            if isinstance(given, ReadyModel):
                model = portable_model(given.model)
                for test in experiment.test_sets:
                    yield Cell(name, test, *test_set(test, model.info.differential), model, threshold=given.threshold)
                continue
            for test in experiment.test_sets:
                if path := given.scores if isinstance(given.scores, str) else given.scores.get(test):
                    dataset, trials = test_set(test, (file := ScoreFile.read(path, given)).is_differential)
                    yield Cell(name, test, dataset, trials, file.scores_of(trials, dataset, test))

    if not (cells := [*trained(), *ready()]):
        raise SynmorphError("Shuffled labels need a detector that learns, and this experiment has nothing else to run.")
    for column in (*experiment.groups, *experiment.columns):
        if not any(column in cell.dataset.manifest for cell in cells):
            require_columns(cells[0].dataset.manifest, [column])
    return cells


def with_overlap(cell: Cell, experiment: Experiment, faces: FaceGuard | None = None) -> Cell:
    """Record what a cell's training set shares with its test set, and refuse any overlap that is not stated.

    Faces are compared only if `faces` is given, which needs workers.
    """
    if not (cell.recipe and cell.training):
        return cell
    overlap = check_overlap(
        cell.recipe.trials,
        cell.trials,
        experiment.training_sets[cell.training].overlap.get(cell.test, ()),
        names=f"The training set {cell.training} and the test set {cell.test}",
        remedy=f"state it in the config, or with --set training.{cell.training}.overlap.{cell.test}={{}}",
        faces=faces,
    )
    return replace(cell, overlap=overlap)


def scores_file(trials: pd.DataFrame, condition: str = "") -> str:
    """Return where a model's folder keeps its scores for these trials, after a degradation if one is named."""
    return f".scores/{hashlib.sha256((' '.join(trials['key']) + condition).encode()).hexdigest()[:24]}.safetensors"
