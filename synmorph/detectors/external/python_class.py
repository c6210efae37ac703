"""A user's detector as a Python class with the method `score`, and with `fit` if it can be trained.

A `torch.nn.Module` is given tensors on the worker's device. Any other class is given NumPy arrays.
"""

import hashlib
import random
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Annotated, Any, ClassVar

import numpy as np
import torch
from pydantic import Field, PositiveInt
from torch import Tensor, nn

from synmorph.arrays import Floats
from synmorph.detectors.detector import SEEN, Arrays, Detector, Examples, History, TaskResources, pack
from synmorph.detectors.external.interface import ExternalDetector, Interface
from synmorph.detectors.external.state import modules_of, restore_state, state_of
from synmorph.detectors.networks.augmentation import Augmentation
from synmorph.detectors.networks.batches import training_batches
from synmorph.detectors.user_code import UserCode, blaming
from synmorph.errors import SynmorphError
from synmorph.io.folder import Folder
from synmorph.runtime.devices import in_batches
from synmorph.runtime.executor import Resource
from synmorph.runtime.seeds import derive_rng, derive_seed

STEPS_BETWEEN_REPORTS = 50
CHECKED_TRIALS = 16  # on which the stored detector must score as the trained one does


class ClassSettings(Interface):
    options: dict[str, Any] = {}
    """Keyword arguments for the class."""
    images: PositiveInt = 60_000
    """How many trials one pass over the training batches holds."""
    batch: Annotated[int, Field(ge=2)] = 16
    augmentation: Augmentation = Augmentation()


class ClassDetector(ExternalDetector):
    """`adapt` makes a subclass of this for each user's class."""

    Settings = ClassSettings
    user_class: ClassVar[type]

    @cached_property
    def origin(self) -> str:
        return hashlib.sha256(pack(self.initial_arrays())).hexdigest()

    @property
    def planned_images(self) -> int:
        return -(-self.settings.images // self.settings.batch) * self.settings.batch

    def fetch(self) -> None:
        self.instance = self._construct(seed=0)
        self.try_out()

    def initial_arrays(self) -> Arrays:
        return state_of(self._construct(seed=0))

    def load(self, arrays: Arrays) -> None:
        self.instance = self._construct(seed=0)
        restore_state(self.instance, arrays, self._device)

    def fit(self, train: Examples, dev: Examples, seed: int, scratch: Folder) -> tuple[Arrays, History]:
        self.instance = self._construct(seed)
        for set_seed in (random.seed, np.random.seed, torch.manual_seed):
            set_seed(derive_seed(seed, "fit") % 2**32)
        for module in modules_of(self.instance).values():
            module.train()
        with blaming(f"{self.title} failed in fit"):
            self.instance.fit(Batches(self, train, seed, scratch))

        sample = dev.inputs[dev.sample(derive_rng(seed, "check"), CHECKED_TRIALS)]
        trained, arrays = self.embed(sample), state_of(self.instance)
        if not self._reproduces(arrays, sample, trained):
            raise SynmorphError(
                f"{self.title} scores differently once it is stored and loaded. What `fit` learns must lie in "
                "attributes that are arrays, tensors, numbers, or torch modules that the constructor makes."
            )
        return arrays, []

    def embed(self, inputs: np.ndarray) -> Floats:
        def score(rows: Sequence[int]) -> list[Floats]:
            output = self.instance.score(*map(self.convert, self.arguments(inputs[list(rows)])))
            return list(self.scores(output.double().cpu().numpy() if isinstance(output, Tensor) else output, len(rows)))

        for module in modules_of(self.instance).values():
            module.eval()
        with blaming(f"{self.title} failed in score"), torch.no_grad():
            return np.array(in_batches(score, range(len(inputs)), self._device, cpu_size=len(inputs)))[:, None]

    def convert(self, array: Floats) -> Floats | Tensor:
        """Return an array in the form that the user's class takes."""
        return torch.from_numpy(array).to(self._device) if issubclass(self.user_class, nn.Module) else array

    @property
    def _device(self) -> str:
        return self.toolkit.device if issubclass(self.user_class, nn.Module) else "cpu"

    def _construct(self, seed: int) -> Any:
        with blaming(f"{self.title} cannot be constructed"), torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(derive_seed(seed, "network"))
            instance = self.user_class(**self.settings.options)
        return instance.to(self._device) if isinstance(instance, nn.Module) else instance

    def _reproduces(self, arrays: Arrays, sample: np.ndarray, scores: Floats) -> bool:
        try:
            self.load(arrays)
            return np.allclose(self.embed(sample), scores, atol=1e-3)
        except (SynmorphError, RuntimeError, KeyError):
            return False


class Batches:
    """What a user's `fit` iterates over: `(faces, labels)`, or `(faces, probes, labels)` for a differential class.

    Each batch is half bona fides and half morphs, augmented alike. Labels are float32, and each pass draws anew.
    """

    def __init__(self, detector: ClassDetector, train: Examples, seed: int, scratch: Folder) -> None:
        self._detector, self._train, self._seed, self._scratch = detector, train, seed, scratch
        self._steps_done = 0

    def __len__(self) -> int:
        return self._detector.planned_images // self._detector.settings.batch

    def __iter__(self) -> Iterator[tuple[Floats | Tensor, ...]]:
        detector, steps = self._detector, range(self._steps_done, self._steps_done + len(self))
        settings, device = detector.settings, detector.toolkit.device
        for crops, classes in training_batches(self._train, settings, self._seed, steps, device):
            labels = ((classes > 0) == settings.morph_label).astype(np.float32)
            self._steps_done += 1
            yield tuple(map(detector.convert, [*detector.arguments(crops), labels]))
            if self._steps_done % STEPS_BETWEEN_REPORTS == 0:
                self._scratch.write(SEEN, str(min(self._steps_done, len(self)) * settings.batch).encode())


def adapt(code: UserCode) -> type[Detector]:
    """Return the `Detector` class that runs a user's class. A subclass of `Detector` only gains its `code`."""
    theirs: Any = code.resolve()
    if issubclass(theirs, Detector):
        return type(theirs.__name__, (theirs,), {"code": code})
    if not callable(getattr(theirs, "score", None)):
        raise SynmorphError(f"{code.name} has no method score(self, faces), which a detector needs.")
    stated = {name: getattr(theirs, name) for name in ClassSettings.model_fields if hasattr(theirs, name)}
    networks = TaskResources(fit=Resource.GPU, score=Resource.GPU_SHARE)
    members = {
        "code": code,
        "title": code.name,
        "user_class": theirs,
        "differential": bool(getattr(theirs, "differential", False)),
        "trainable": callable(getattr(theirs, "fit", None)),
        "resources": networks if issubclass(theirs, nn.Module) else TaskResources(),
        "defaults": {name: value for name, value in stated.items() if not hasattr(value, "__get__")},  # not methods
    }
    return type(theirs.__name__, (ClassDetector,), members)
