"""What a detector is. A new one takes a subclass, and a line in DETECTORS."""

import pkgutil
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Protocol

import numpy as np
from numpy.typing import NDArray

from synmorph.arrays import Floats
from synmorph.catalogue import Catalogue, Entry
from synmorph.folder import Folder
from synmorph.morphing.method import Parent
from synmorph.settings import Section, validate
from synmorph.toolkit import Toolkit

DETECTORS: Catalogue["Detector"] = Catalogue(
    "detector",
    {
        "siamese": Entry("synmorph.detectors.siamese:Siamese"),
        "morphhrnet": Entry("synmorph.detectors.classifier:MorphHRNet"),
        "xception": Entry("synmorph.detectors.classifier:Xception"),
        "ddfr": Entry("synmorph.detectors.ddfr:Ddfr"),
        "lmfd": Entry("synmorph.detectors.lmfd:Lmfd"),
        "distance": Entry("synmorph.detectors.distance:Distance"),
    },
)

Arrays = dict[str, np.ndarray]
History = list[dict[str, float]]
"""An entry for each check on dev: the `images` seen so far, the mean `loss` since the last check, and dev's rates."""


class Inputs(Protocol):
    """What `encode` gave, a row for each trial. It may lie on a disk."""

    def __len__(self) -> int: ...

    def __getitem__(self, rows: NDArray[np.intp], /) -> np.ndarray: ...


@dataclass(frozen=True)
class Examples:
    inputs: Inputs
    classes: NDArray[np.intp]
    """0 for bona fide, and from 1 a number for each morphing tool."""
    weights: Floats
    """They sum to 1, and to a half over the bona fides."""

    @property
    def is_morph(self) -> NDArray[np.bool_]:
        return self.classes > 0


class Detector(ABC):
    """A trial passes through `prepare`, `encode` and `score`. What `encode` gives is cached for training."""

    Settings: ClassVar[type[Section]]
    differential: ClassVar[bool]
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
    def planned_images(self) -> int:
        """The most that `fit` will have seen when it last reports its progress."""
        return 0

    def candidates(self) -> list[Section]:
        """The settings to train with. The best on dev is kept."""
        return [self.settings]

    def fetch(self) -> None:  # noqa: B027
        """Get whatever training needs, so that a fault shows once and before any worker starts."""

    @abstractmethod
    def prepare(self, image: Parent, probe: Parent | None) -> Any:
        """The small part of a trial that `encode` takes."""

    def encode(self, prepared: Sequence[Any]) -> np.ndarray:
        return np.stack(prepared)

    def fit(self, train: Examples, dev: Examples, seed: int, scratch: Folder) -> tuple[Arrays, History]:
        """What `load` takes. A long fit keeps a checkpoint in `scratch`, and resumes from it."""
        return {}, []

    def load(self, arrays: Arrays) -> None:
        self.arrays = arrays

    @abstractmethod
    def score(self, inputs: np.ndarray) -> Floats:
        """From 0 to 1. Higher means morph."""

    def embed(self, inputs: np.ndarray) -> Floats | None:
        """Where it has them, the vectors that the scores are read from."""
        return None


def make_detector(name: str, settings: Mapping[str, Any], toolkit: Toolkit) -> Detector:
    """Cheap: no network is built or read until it is needed."""
    kind = detector_class(name)
    return kind(toolkit, validate(kind.Settings, settings))


def detector_class(name: str) -> type[Detector]:
    return pkgutil.resolve_name(DETECTORS[name].target)


def batches(inputs: Inputs, size: int = 64) -> "list[NDArray[np.intp]]":
    """Rows to read at a time."""
    return np.split(np.arange(len(inputs)), range(size, len(inputs), size))
