"""What a detector is. A new one takes a subclass, and a line in DETECTORS."""

import pkgutil
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from synmorph.arrays import Floats
from synmorph.errors import SynmorphError
from synmorph.evaluation.det import DetCurve
from synmorph.faces.face import FaceImage
from synmorph.io.folder import Folder
from synmorph.io.settings import Section, validate
from synmorph.runtime.catalogue import Catalogue, Entry
from synmorph.runtime.executor import Resource
from synmorph.toolkit import Toolkit

DETECTORS: Catalogue["Detector"] = Catalogue(
    "detector",
    {
        "texture": Entry("synmorph.detectors.methods.texture:Texture"),
        "fused": Entry("synmorph.detectors.methods.fused:Fused"),
        "siamese": Entry("synmorph.detectors.methods.siamese:Siamese"),
        "morphhrnet": Entry("synmorph.detectors.methods.classifier:MorphHRNet"),
        "xception": Entry("synmorph.detectors.methods.classifier:Xception"),
        "ddfr": Entry("synmorph.detectors.methods.ddfr:Ddfr"),
        "lmfd": Entry("synmorph.detectors.methods.lmfd:Lmfd"),
        "distance": Entry("synmorph.detectors.methods.distance:Distance"),
    },
)

BATCH = 64
SEEN = "seen"
"""The file in which a long fit says how many images it has seen."""

Rows = NDArray[np.intp]
Arrays = dict[str, np.ndarray]
History = list[dict[str, float]]
"""An entry for each check on dev: the `images` seen so far, the mean `loss` since the last check, and dev's rates."""


class Diverged(SynmorphError):
    """A sweep goes on without this candidate."""


class TaskResources(NamedTuple):
    """What a worker needs for each of a detector's jobs. Only a job that runs a network needs any GPU."""

    encode: Resource = Resource.CORE
    """To run `prepare` and `encode`."""
    fit: Resource = Resource.CORE
    score: Resource = Resource.CORE
    """To run `embed` and `decide`."""


class Inputs(Protocol):
    """What `encode` gave, a row for each trial. It may lie on a disk."""

    def __len__(self) -> int: ...

    def __getitem__(self, rows: Rows, /) -> np.ndarray: ...


@dataclass(frozen=True)
class Examples:
    inputs: Inputs
    classes: NDArray[np.intp]
    """0 for bona fide, and from 1 a number for each morphing tool."""
    weights: Floats
    """How much each trial counts within its side, bona fide or morph."""
    people: NDArray[np.intp]
    """A number for each identity, and -1 where it is unknown."""

    @property
    def is_morph(self) -> NDArray[np.bool_]:
        return self.classes > 0

    def draw(self, rng: np.random.Generator, count: int) -> Rows:
        """Half bona fides and then half morphs, by weight and with replacement."""
        sizes = (count // 2, count - count // 2)
        return np.concatenate([rng.choice(rows, n, p=p) for (rows, p), n in zip(self.sides, sizes, strict=True)])

    def sample(self, rng: np.random.Generator, most: int) -> Rows:
        """Up to half of `most` from each side, none twice."""
        return np.concatenate([rng.permutation(rows)[: most // 2] for rows, _ in self.sides])

    @cached_property
    def sides(self) -> list[tuple[Rows, Floats]]:
        """The bona fides' rows with weights that sum to 1, and then the morphs'."""
        both = [np.flatnonzero(self.is_morph == side) for side in (False, True)]
        return [(rows, self.weights[rows] / self.weights[rows].sum()) for rows in both]


class Detector(ABC):
    """A trial passes through `prepare`, `encode`, `embed` and `decide`. What `encode` gives is cached for training."""

    Settings: ClassVar[type[Section]]
    differential: ClassVar[bool]
    resources: ClassVar[TaskResources] = TaskResources()
    learns: ClassVar[bool] = True
    """Whether it needs a training split. Every detector needs dev, for its threshold."""

    def __init__(self, toolkit: Toolkit, settings: Any) -> None:
        self.toolkit, self.settings = toolkit, settings

    @property
    @abstractmethod
    def encoding(self) -> str:
        """A name that changes whenever `encode` would give something else."""

    @property
    def models(self) -> tuple[str, ...]:
        """The store's files that scoring needs, besides those that find faces."""
        return ()

    @property
    def origin(self) -> str:
        """A hash of any file that the settings name only by its path, and that training starts from."""
        return ""

    @property
    def planned_images(self) -> int:
        """The most that `fit` will have seen when it last reports its progress."""
        return 0

    def candidates(self) -> list[Section]:
        """The settings to train with. The best on dev is kept."""
        return [self.settings]

    def fetch(self) -> None:  # noqa: B027
        """Get whatever training needs, so that a fault shows once and before any worker starts."""

    @abstractmethod
    def prepare(self, image: FaceImage, probe: FaceImage | None) -> Any:
        """The small part of a trial that `encode` takes."""

    def prepare_to_score(self, image: FaceImage, probe: FaceImage | None) -> Any:
        """The same, less whatever only training reads."""
        return self.prepare(image, probe)

    def encode(self, prepared: Sequence[Any]) -> np.ndarray:
        return np.stack(prepared)

    def synthesise_training_data(
        self, train: Examples, dev: Examples, seed: int, scratch: Folder
    ) -> tuple[Examples, Examples]:
        """What it learns from and is checked on. A detector may make its own examples out of the datasets'."""
        return train, dev

    def fit(self, train: Examples, dev: Examples, seed: int, scratch: Folder) -> tuple[Arrays, History]:
        """What `load` takes. A long fit keeps a checkpoint in `scratch`, and resumes from it."""
        return {}, []

    def load(self, arrays: Arrays) -> None:
        self.arrays = arrays

    @abstractmethod
    def embed(self, inputs: np.ndarray) -> Floats:
        """(N, dimensions): the vectors that the scores are read from."""

    @abstractmethod
    def decide(self, vectors: Floats) -> Floats:
        """Scores from 0 to 1. Higher means morph."""


def make_detector(name: str, settings: Mapping[str, Any], toolkit: Toolkit) -> Detector:
    """Cheap: no network is built or read until it is needed."""
    kind = detector_class(name)
    return kind(toolkit, validate(kind.Settings, settings))


def detector_class(name: str) -> type[Detector]:
    return pkgutil.resolve_name(DETECTORS[name].target)


def embed_all(detector: Detector, inputs: Inputs, rows: Rows | None = None) -> Floats:
    """Of `rows`, or of all."""
    return np.concatenate([detector.embed(inputs[batch]) for batch in _batches(len(inputs), rows)])


def decide_all(detector: Detector, vectors: Floats) -> Floats:
    return np.concatenate([detector.decide(vectors[batch]) for batch in _batches(len(vectors))])


def _batches(count: int, rows: Rows | None = None) -> list[Rows]:
    rows = np.arange(count) if rows is None else rows
    return np.split(rows, range(BATCH, len(rows), BATCH))


def dev_rates(scores: Floats, is_morph: NDArray[np.bool_]) -> dict[str, float]:
    """The EER, the AUC, the `gap` between the classes' mean scores, and where the two error rates are closest."""
    scores = np.nan_to_num(scores)  # a network that diverged is as good as chance
    curve = DetCurve.from_scores(scores[~is_morph], scores[is_morph])
    rates = {"eer": curve.eer(), "auc": curve.auc(), "gap": scores[is_morph].mean() - scores[~is_morph].mean()}
    return {name: float(rate) for name, rate in rates.items()} | {"threshold": curve.threshold(curve.balanced_point())}


def selection_key(rates: Mapping[str, float]) -> tuple[float, float]:
    """What checkpoints and candidates are chosen by. The gap decides among those that separate dev equally well."""
    return round(rates["auc"], 9), rates["gap"]
