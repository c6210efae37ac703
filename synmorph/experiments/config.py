"""An experiment as one YAML file. The shipped ones lie in `configs`."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, NonNegativeInt, model_validator

from synmorph.detectors.detector import Detector, detector_class, make_detector
from synmorph.detectors.training.leakage import Overlap
from synmorph.detectors.training.recipe import Part
from synmorph.detectors.training.trials import Selection
from synmorph.errors import SynmorphError
from synmorph.io.settings import Names, Section, merge, read_yaml, validate
from synmorph.toolkit import Toolkit

SHIPPED = Path(__file__).parent / "configs"

Name = Annotated[str, Field(pattern=r"^\w[\w+-]*$", max_length=60)]
"""It becomes a file's name, and a step of a dotted key."""


class TrainingSet(Section):
    data: Annotated[dict[Name, Part], Field(min_length=1)]
    """By the dataset's role."""
    tests: Names[str] | None = None
    """The test sets that its models meet. By default all."""
    overlap: dict[str, Names[Overlap]] = {}
    """By test set, what training may share with it."""
    shuffle_labels: bool = False


class TestSet(Selection):
    dataset: Name
    splits: Names[Literal["train", "dev", "test"]] = ("test",)


class Experiment(Section):
    title: str = "Experiment"
    about: str = ""
    datasets: dict[Name, str] = {}
    """Where the dataset of each role lies."""
    detectors: dict[Name, dict[str, Any] | None]
    """Each one's own settings. `detector` among them says which it is; by default the name does."""
    settings: dict[str, Any] = {}
    """For every detector that has them, over its own."""
    training: dict[Name, TrainingSet | None]
    """A set that is null is left out."""
    tests: dict[Name, TestSet | None]
    seeds: Annotated[list[NonNegativeInt], Field(min_length=1)] = [0]
    controls: Names[Literal["metadata", "self_morph", "kinds"]] = ()
    tsne: bool = False
    resamples: NonNegativeInt = 1000

    @model_validator(mode="after")
    def _names_exist(self) -> Self:
        for name, chosen in self.training_sets.items():
            if unknown := [test for test in [*(chosen.tests or ()), *chosen.overlap] if test not in self.tests]:
                raise ValueError(f"training.{name} names the test set {unknown[0]!r}, which is not under tests")
        if not self.detectors or not any(map(self.tests_of, self.training_sets)):
            raise ValueError("an experiment needs a detector, and a training set with a test set")
        return self

    @property
    def training_sets(self) -> dict[str, TrainingSet]:
        return {name: chosen for name, chosen in self.training.items() if chosen}

    def tests_of(self, training: str) -> dict[str, TestSet]:
        names = self.training_sets[training].tests
        return {name: test for name, test in self.tests.items() if test and (names is None or name in names)}

    def locations(self) -> dict[str, str]:
        """Of the datasets that the grid uses, by role."""
        roles = [role for chosen in self.training_sets.values() for role in chosen.data]
        roles += [test.dataset for name in self.training_sets for test in self.tests_of(name).values()]
        if absent := dict.fromkeys(role for role in roles if role not in self.datasets):
            options = " ".join(f"--data {role}=DATASET" for role in absent)
            raise SynmorphError(f"Say where this experiment's datasets lie: {options}.")
        return {role: self.datasets[role] for role in roles}

    def make_detectors(self, toolkit: Toolkit) -> dict[str, tuple[str, Detector]]:
        """By their names here: the name in the catalogue, and the untrained detector."""
        made, unused = {}, set(self.settings)
        for name, given in self.detectors.items():
            own = dict(given or {})
            kind = str(own.pop("detector", name))
            has = detector_class(kind).Settings.model_fields
            common = {key: value for key, value in self.settings.items() if key in has}
            made[name] = kind, make_detector(kind, merge(own, common), toolkit)
            unused -= set(common)
        if unused:
            raise SynmorphError(f"None of {', '.join(made)} has the setting {min(unused)}.")
        return made


def shipped() -> list[str]:
    return sorted(path.stem for path in SHIPPED.glob("*.yaml"))


def load_experiment(
    config: str | Path,
    datasets: Mapping[str, Any] | None = None,
    detectors: Sequence[str] | None = None,
    settings: Mapping[str, Any] | None = None,
) -> Experiment:
    """`config` is a file or a shipped name. `detectors` are the config's own, or else new ones by their kind."""
    file = SHIPPED / f"{config}.yaml" if config in shipped() and not Path(config).is_file() else Path(config)
    if not file.is_file():
        raise SynmorphError(f"{config} is neither a file nor a shipped experiment: {', '.join(shipped())}.")
    document = merge(read_yaml(file))
    if isinstance(written := document.get("datasets"), dict):  # relative to the file, wherever it is run from
        local = {role: path for role, path in written.items() if isinstance(path, str) and "://" not in path}
        written |= {role: str(file.parent / Path(path).expanduser()) for role, path in local.items()}
    if detectors and isinstance(own := document.get("detectors", {}), dict):
        document["detectors"] = {name: own.get(name) for name in detectors}
    given = {"datasets": {role: str(location) for role, location in (datasets or {}).items()}}
    return validate(Experiment, merge(document, given, settings or {}))
