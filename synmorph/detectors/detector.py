"""The base class of detectors, and the examples that they learn from."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, Protocol, Self

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray

from synmorph.arrays import Floats
from synmorph.detectors.user_code import UserCode
from synmorph.errors import SynmorphError
from synmorph.evaluation.det import DetCurve
from synmorph.faces.face import FaceImage
from synmorph.io.folder import Folder
from synmorph.io.settings import Section
from synmorph.runtime.executor import Resource
from synmorph.toolkit import Toolkit

BATCH = 64
SEEN = "seen"
"""The name of the file in which a long fit says how many images it has seen."""

Rows = NDArray[np.intp]
Arrays = dict[str, np.ndarray]
History = list[dict[str, float]]
"""An entry for each check on dev: the `images` seen so far, the mean `loss` since the last check, and dev's rates."""


class Diverged(SynmorphError):
    """Training gave no finite result. A sweep goes on without this candidate."""


class TaskResources(NamedTuple):
    """What a worker needs for each of a detector's jobs. Only a job that runs a network needs any GPU."""

    encode: Resource = Resource.CORE
    """To run `prepare` and `encode`."""
    fit: Resource = Resource.CORE
    score: Resource = Resource.CORE
    """To run `embed` and `decide`."""


class Inputs(Protocol):
    """The output of `Detector.encode`, with a row for each trial. It may stay on a disk until rows are asked for."""

    def __len__(self) -> int: ...

    def __getitem__(self, rows: Rows, /) -> np.ndarray: ...


@dataclass(frozen=True)
class Examples:
    """Labelled trials to train on or to check on."""

    inputs: Inputs
    classes: NDArray[np.intp]
    """0 for bona fide, and from 1 a number for each morphing tool."""
    weights: Floats
    """How much each trial counts among those of its label, bona fide or morph."""
    people: NDArray[np.intp]
    """A number for each identity, and -1 where it is unknown."""

    @property
    def is_morph(self) -> NDArray[np.bool_]:
        return self.classes > 0

    @cached_property
    def by_label(self) -> list[tuple[Rows, Floats]]:
        """The bona fides' rows with weights that sum to 1, and then the same for the morphs."""
        both = [np.flatnonzero(self.is_morph == label) for label in (False, True)]
        return [(rows, self.weights[rows] / self.weights[rows].sum()) for rows in both]

    def draw(self, rng: np.random.Generator, count: int) -> Rows:
        """Draw rows by weight and with replacement. The first half are bona fides, and the rest are morphs."""
        sizes = (count // 2, count - count // 2)
        return np.concatenate([rng.choice(rows, n, p=p) for (rows, p), n in zip(self.by_label, sizes, strict=True)])

    def sample(self, rng: np.random.Generator, most: int) -> Rows:
        """Choose up to half of `most` rows of each label, without replacement."""
        return np.concatenate([rng.permutation(rows)[: most // 2] for rows, _ in self.by_label])

    def with_shuffled_labels(self, rng: np.random.Generator) -> Self:
        """Give each label to half of the bona fides and half of the morphs, so that it says nothing, even by chance."""
        order = np.concatenate([rng.permutation(rows) for rows, _ in self.by_label])
        return replace(self, classes=np.argsort(order) % 2)


class Detector(ABC):
    """A trial passes through `prepare`, `encode`, `embed` and `decide`. Training caches what `encode` gives.

    A new detector takes a subclass and a line in `catalogue.DETECTORS`.
    """

    Settings: ClassVar[type[Section]]
    former_defaults: ClassVar[Mapping[str, Any]] = {}
    """For each setting that was added later, the value with which a model stored before then keeps its scores."""
    differential: bool
    """Whether it takes a probe."""
    resources: ClassVar[TaskResources] = TaskResources()
    learns: ClassVar[bool] = True
    """Whether it needs a training split. Every detector needs a dev split, for its threshold."""

    code: ClassVar[UserCode | None] = None
    """The user's class that this one runs, if any."""
    defaults: ClassVar[Mapping[str, Any]] = {}
    """The settings that the user's class states for itself."""
    trainable: ClassVar[bool] = True
    """False for a user's class that can only score."""

    def __init__(self, toolkit: Toolkit, settings: Any) -> None:
        self.toolkit, self.settings = toolkit, settings

    @property
    @abstractmethod
    def encoding(self) -> str:
        """A name that changes whenever `encode`'s results would. A stored model loads only if it still matches."""

    @property
    def cache_name(self) -> str:
        """The name under which `encode`'s results are cached. A user's own may change with any edit of its source."""
        return f"{self.encoding}-{self.code.sha256[:12]}" if self.code else self.encoding

    @property
    def models(self) -> tuple[str, ...]:
        """The store's files that scoring needs, besides those that find faces."""
        return ()

    @property
    def origin(self) -> str:
        """A hash of any weights that training starts from and that the settings name only by a path."""
        return ""

    @property
    def planned_images(self) -> int:
        """The most images that `fit` will report to have seen, for the progress bar."""
        return 0

    def candidates(self) -> list[Section]:
        """Return each set of settings to train with. The one that does best on dev is kept."""
        return [self.settings]

    def fetch(self) -> None:  # noqa: B027
        """Get whatever training needs, so that a fault shows once and before any worker starts."""

    @abstractmethod
    def prepare(self, image: FaceImage, probe: FaceImage | None) -> Any:
        """Return the small part of a trial that `encode` takes, so that a batch need not hold whole photos."""

    def prepare_to_score(self, image: FaceImage, probe: FaceImage | None) -> Any:
        """Do as `prepare` does, but leave out whatever only training reads."""
        return self.prepare(image, probe)

    def encode(self, prepared: Sequence[Any]) -> np.ndarray:
        """Turn prepared trials into one array with a row for each. This must not depend on anything learnt."""
        return np.stack(prepared)

    def synthesise_training_data(
        self, train: Examples, dev: Examples, seed: int, scratch: Folder
    ) -> tuple[Examples, Examples]:
        """Return the examples to fit on and to check on. A detector may make its own out of those it is given."""
        return train, dev

    def fit(self, train: Examples, dev: Examples, seed: int, scratch: Folder) -> tuple[Arrays, History]:
        """Learn, and return the arrays that `load` takes. A long fit keeps a checkpoint in `scratch` to resume from."""
        return {}, []

    def initial_arrays(self) -> Arrays:
        """Return the arrays for `load` with which the detector scores when it is used without training."""
        if self.learns:
            raise SynmorphError(f"{type(self).__name__} must be trained first, with `synmorph train --detector`.")
        return {}

    def load(self, arrays: Arrays) -> None:
        """Take on what `fit` learnt."""
        self.arrays = arrays

    @abstractmethod
    def embed(self, inputs: np.ndarray) -> Floats:
        """Return the (N, dimensions) vectors that the scores are computed from."""

    @abstractmethod
    def decide(self, vectors: Floats) -> Floats:
        """Return a score from 0 to 1 for each vector. Higher means morph."""


def require_probe(probe: FaceImage | None) -> FaceImage:
    if probe is None:
        raise SynmorphError("A differential detector needs a probe: a trusted live photo of the person.")
    return probe


def pack(arrays: Arrays) -> bytes:
    """Serialise arrays as safetensors, which would misread any array that is not contiguous."""
    return safetensors.numpy.save({key: np.require(array, requirements="C") for key, array in arrays.items()})


def embed_all(detector: Detector, inputs: Inputs, rows: Rows | None = None) -> Floats:
    """Run `embed` in batches on the given rows, or on all."""
    return np.concatenate([detector.embed(inputs[batch]) for batch in _batches(len(inputs), rows)])


def decide_all(detector: Detector, vectors: Floats) -> Floats:
    """Run `decide` in batches."""
    return np.concatenate([detector.decide(vectors[batch]) for batch in _batches(len(vectors))])


def _batches(count: int, rows: Rows | None = None) -> list[Rows]:
    rows = np.arange(count) if rows is None else rows
    return np.split(rows, range(BATCH, len(rows), BATCH))


def dev_rates(scores: Floats, is_morph: NDArray[np.bool_]) -> dict[str, float]:
    """Return the EER, the AUC, the `gap` between the classes' mean scores, and the threshold nearest to the EER."""
    scores = np.nan_to_num(scores)  # a network that diverged is as good as chance
    curve = DetCurve.from_scores(scores[~is_morph], scores[is_morph])
    rates = {"eer": curve.eer(), "auc": curve.auc(), "gap": scores[is_morph].mean() - scores[~is_morph].mean()}
    return {name: float(rate) for name, rate in rates.items()} | {"threshold": curve.threshold(curve.balanced_point())}


def selection_key(rates: Mapping[str, float]) -> tuple[float, float]:
    """Rank a checkpoint or a candidate: by its AUC on dev, and among equals by its gap. Higher is better."""
    return round(rates["auc"], 9), rates["gap"]
