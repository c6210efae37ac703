"""An experiment as one YAML file. The shipped ones lie in `configs`."""

import os
import sys
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import yaml
from pydantic import Field, NonNegativeInt, model_validator

from synmorph.detectors.catalogue import detector_class, make_detector
from synmorph.detectors.detector import Detector
from synmorph.detectors.training.leakage import Overlap
from synmorph.detectors.training.recipe import Part
from synmorph.detectors.training.trials import Selection
from synmorph.detectors.user_code import is_class_name
from synmorph.errors import SynmorphError
from synmorph.experiments.degradations import Robustness
from synmorph.io.settings import Names, Section, merge, read_yaml, validate
from synmorph.toolkit import Toolkit

SHIPPED = Path(__file__).parent / "configs"

Name = Annotated[str, Field(pattern=r"^\w[\w+-]*$", max_length=60)]
"""A name must be fit for a file's name, and for one step of a dotted key."""


class TrainingSet(Section):
    data: Annotated[dict[Name, Part], Field(min_length=1)]
    """What each dataset contributes, by its role."""
    tests: Names[str] | None = None
    """The test sets that its models are tested on. By default they are tested on all."""
    overlap: dict[str, Names[Overlap]] = {}
    """For each test set, the kinds of overlap with it that are intended."""
    shuffle_labels: bool = False


class TestSet(Selection):
    dataset: Name
    splits: Names[Literal["train", "dev", "test"]] = ("test",)


class ReadyModel(Section):
    """A detector that is tested as it is."""

    model: str
    """Whatever `synmorph score --model` takes."""
    threshold: float | None = None
    """By default the model's own."""


class ScoreFiles(Section):
    """A detector that was run elsewhere."""

    scores: str | dict[Name, str]
    """One file for all test sets, or a file for each."""
    threshold: float | None = None
    negate: bool = False
    allow_reversed: bool = False


class Experiment(Section):
    title: str = "Experiment"
    about: str = ""
    datasets: dict[Name, str] = {}
    """Where the dataset of each role lies."""
    detectors: dict[Name, dict[str, Any] | None]
    """A ReadyModel, ScoreFiles, or the settings of one to train, which is of the kind `detector` or else its name."""
    settings: dict[str, Any] = {}
    """These override the settings of every detector that is trained and has them."""
    training: dict[Name, TrainingSet | None] = {}
    """A set that is null is left out."""
    tests: dict[Name, TestSet | None]
    seeds: Annotated[list[NonNegativeInt], Field(min_length=1)] = [0]
    controls: Names[Literal["metadata", "self_morph", "kinds"]] = ()
    """The sanity checks to run."""
    robustness: Robustness = Robustness()
    groups: Names[str] = ()
    """The manifest's columns by which error rates are broken down."""
    columns: Names[str] = ()
    """Further columns for the score files. For real people, `identity` and `id` give true names for pseudonyms."""
    tsne: bool = False
    resamples: NonNegativeInt = 1000

    @model_validator(mode="after")
    def _names_exist(self) -> Self:
        for name, chosen in self.training_sets.items():
            if unknown := [test for test in [*(chosen.tests or ()), *chosen.overlap] if test not in self.tests]:
                raise ValueError(f"training.{name} names the test set {unknown[0]!r}, which is not under tests")
        for name, given in self.ready_detectors.items():
            files = given.scores if isinstance(given, ScoreFiles) and isinstance(given.scores, dict) else {}
            if unknown := [test for test in files if test not in self.tests]:
                raise ValueError(f"detectors.{name}.scores names the test set {unknown[0]!r}, which is not under tests")
        if not self.detectors or not self.test_sets:
            raise ValueError("an experiment needs a detector and a test set")
        if self._untrained and not any(map(self.tests_of, self.training_sets)):
            raise ValueError(
                f"{min(self._untrained)} needs a training set with a test set. For a detector that is ready, "
                "give its `model` or its `scores`"
            )
        return self

    @property
    def ready_detectors(self) -> dict[str, ReadyModel | ScoreFiles]:
        """The detectors that need no training."""
        return {
            name: validate(ReadyModel, own) if "model" in own else validate(ScoreFiles, own)
            for name, own in self.detectors.items()
            if own and name not in self._untrained
        }

    @property
    def _untrained(self) -> dict[str, dict[str, Any]]:
        return {name: own or {} for name, own in self.detectors.items() if not {"model", "scores"} & set(own or ())}

    @property
    def test_sets(self) -> dict[str, TestSet]:
        return {name: test for name, test in self.tests.items() if test}

    @property
    def training_sets(self) -> dict[str, TrainingSet]:
        return {name: chosen for name, chosen in self.training.items() if chosen and self._untrained}

    def tests_of(self, training: str) -> dict[str, TestSet]:
        names = self.training_sets[training].tests
        return {name: test for name, test in self.test_sets.items() if names is None or name in names}

    def locations(self) -> dict[str, str]:
        """Return where the datasets that the grid uses lie, by role."""
        roles = [role for chosen in self.training_sets.values() for role in chosen.data]
        roles += [test.dataset for name in self.training_sets for test in self.tests_of(name).values()]
        roles += [test.dataset for test in self.test_sets.values() if self.ready_detectors]
        if absent := dict.fromkeys(role for role in roles if role not in self.datasets):
            options = " ".join(f"--data {role}=DATASET" for role in absent)
            raise SynmorphError(f"Say where this experiment's datasets lie: {options}.")
        return {role: self.datasets[role] for role in roles}

    def make_detectors(self, toolkit: Toolkit) -> dict[str, tuple[str, Detector]]:
        """Return the kind and the untrained instance of each detector that the experiment trains, by its name here."""
        made, unused = {}, set(self.settings)
        for name, given in self._untrained.items():
            own = dict(given)
            kind = str(own.pop("detector", name))
            has = detector_class(kind).Settings.model_fields
            common = {key: value for key, value in self.settings.items() if key in has}
            made[name] = kind, make_detector(kind, merge(own, common), toolkit)
            unused -= set(common)
        if unused:
            raise SynmorphError(
                f"None of the detectors that are trained ({', '.join(made) or 'none'}) has the setting {min(unused)}."
            )
        return made


def shipped() -> list[str]:
    return sorted(path.stem for path in SHIPPED.glob("*.yaml"))


def load_experiment(
    config: str | Path,
    datasets: Mapping[str, Any] | None = None,
    detectors: Sequence[str] | None = None,
    settings: Mapping[str, Any] | None = None,
) -> Experiment:
    """Read a file or a shipped config. Each of `detectors` is one of the config's, a kind to train, or NAME=MODEL."""
    file = SHIPPED / f"{config}.yaml" if config in shipped() and not Path(config).is_file() else Path(config)
    if not file.is_file():
        raise SynmorphError(f"{config} is neither a file nor a shipped experiment: {', '.join(shipped())}.")
    document = _with_paths(merge(read_yaml(file)), lambda path: str(file.parent / Path(path).expanduser()))
    if detectors and isinstance(own := document.get("detectors", {}), dict):
        chosen = (one.partition("=") for one in detectors)
        document["detectors"] = {name: {"model": model} if model else own.get(name) for name, _, model in chosen}
    given = {"datasets": {role: str(location) for role, location in (datasets or {}).items()}}
    experiment = validate(Experiment, merge(document, given, settings or {}))
    named = [str(own.get("model", own.get("detector"))) for own in experiment.detectors.values() if own]
    names_class = any(is_class_name(name) and not name.startswith("shipped:") for name in named)
    if names_class and (folder := str(file.parent.absolute())) not in sys.path:
        sys.path.append(folder)  # a class may lie beside the config, as its other files may
    return experiment


def as_yaml(experiment: Experiment, folder: Path) -> bytes:
    """Return the config as a file for `folder`, from which its paths lead to the same places."""
    document = _with_paths(experiment.model_dump(mode="json"), lambda path: os.path.relpath(path, folder.resolve()))
    return yaml.safe_dump(document, sort_keys=False).encode()


def _with_paths(document: dict[str, Any], change: Callable[[str], str]) -> dict[str, Any]:
    """Apply `change` to every local path in a config that may not be valid yet."""

    def changed(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: changed(one) for key, one in value.items()}
        return change(value) if isinstance(value, str) and "://" not in value and not is_class_name(value) else value

    if "datasets" in document:
        document["datasets"] = changed(document["datasets"])
    for own in document["detectors"].values() if isinstance(document.get("detectors"), dict) else ():
        if isinstance(own, dict):
            own |= {key: changed(own[key]) for key in ("model", "scores") if key in own}
    return document
