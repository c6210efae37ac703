"""Lay an experiment out as cells, and check all of it before anything is trained."""

import hashlib
import itertools
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache, cached_property

import pandas as pd

from synmorph.arrays import Floats
from synmorph.datasets.dataset import Dataset
from synmorph.detectors.model import ModelInfo
from synmorph.detectors.training.leakage import Overlap, check_overlap
from synmorph.detectors.training.recipe import Recipe
from synmorph.detectors.training.trials import require_both_classes, select
from synmorph.errors import SynmorphError
from synmorph.experiments.config import Experiment
from synmorph.toolkit import Toolkit


@dataclass(frozen=True, eq=False)
class Cell:
    """One model on one test set."""

    detector: str
    training: str
    seed: int
    test: str
    recipe: Recipe
    trials: pd.DataFrame
    overlap: Mapping[Overlap, int]

    @property
    def names(self) -> dict[str, str | int]:
        return {"detector": self.detector, "training": self.training, "seed": self.seed, "test": self.test}

    @cached_property
    def model(self) -> str:
        """The name of its model's folder. Cells with one recipe share it, across experiments too."""
        return f"{self.recipe.name}-{self.recipe.key}"

    @property
    def fingerprint(self) -> str:
        """It changes whenever the cell's scores would."""
        return f"{self.model}/{scores_file(self.trials)}"


@dataclass(frozen=True)
class Outcome:
    cell: Cell
    info: ModelInfo
    scored: pd.DataFrame
    """The cell's trials with their `score`, which is NaN for a failure to acquire."""
    vectors: Floats
    """Of some trials, whose types are `shown`."""
    shown: pd.Series


def lay_out(experiment: Experiment, toolkit: Toolkit) -> list[Cell]:
    detectors = experiment.make_detectors(toolkit)
    datasets = {role: Dataset(location) for role, location in experiment.locations().items()}
    tests = {name: test for name, test in experiment.tests.items() if test}

    @cache
    def trials_of(name: str, differential: bool) -> pd.DataFrame:
        dataset = datasets[tests[name].dataset]
        trials = select(dataset, tests[name], differential, tests[name].splits)
        require_both_classes(trials, f"The test set {name}, from {dataset.folder},", differential)
        return trials

    cells = []
    grid = itertools.product(experiment.training_sets.items(), detectors.items(), dict.fromkeys(experiment.seeds))
    for (training, chosen), (name, (kind, detector)), seed in grid:
        if chosen.shuffle_labels and not detector.learns:
            continue
        parts = [(datasets[role], part) for role, part in chosen.data.items()]
        recipe = Recipe.of(kind, detector, parts, seed, chosen.shuffle_labels)
        for test in experiment.tests_of(training):
            trials = trials_of(test, detector.differential)
            overlap = check_overlap(
                recipe.trials,
                trials,
                chosen.overlap.get(test, ()),
                names=f"The training set {training} and the test set {test}",
                remedy=f"state it in the config, or with --set training.{training}.overlap.{test}={{}}",
            )
            cells.append(Cell(name, training, seed, test, recipe, trials, overlap))
    if not cells:
        raise SynmorphError("Shuffled labels need a detector that learns, and this experiment has nothing else to run.")
    return cells


def scores_file(trials: pd.DataFrame) -> str:
    """Where a model's folder keeps its scores for these trials."""
    return f".scores/{hashlib.sha256(' '.join(trials['key']).encode()).hexdigest()[:24]}.safetensors"
