"""The models of one process, on one device, each loaded when it is first used."""

import threading
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar

from synmorph.config.build import Models
from synmorph.errors import SynmorphError
from synmorph.faces.locator import FaceLocator
from synmorph.faces.pose import POSE_ESTIMATORS, PoseEstimator
from synmorph.generators.catalogue import GENERATORS
from synmorph.generators.directions import PROBE, Directions
from synmorph.recognition.catalogue import load_recogniser
from synmorph.recognition.protocol import Recogniser
from synmorph.runtime.catalogue import Catalogue

if TYPE_CHECKING:
    from synmorph.generators.generator import Generator

T = TypeVar("T")

_threads = threading.local()


class Toolkit:
    """Not safe to share between threads."""

    def __init__(self, device: str = "cpu") -> None:
        self.device = device
        self._loaded: dict[tuple[Any, ...], Any] = {}

    @property
    def face_locator(self) -> FaceLocator:
        return self.once(FaceLocator)

    def recogniser(self, name: str) -> Recogniser:
        return self.once(load_recogniser, name, self.device)

    def generator(self, name: str) -> "Generator":
        return self.load(GENERATORS, name)

    def pose(self, name: str) -> PoseEstimator:
        return self.load(POSE_ESTIMATORS, name)

    def directions(self, models: Models) -> Directions:
        return self.once(_directions, self.generator(models.generator), models.directions)

    def load(self, catalogue: Catalogue[T], name: str) -> T:
        return self.once(catalogue.load, name, self.device)

    def once(self, make: Callable[..., T], *arguments: Any) -> T:
        key = (make, *arguments)
        if key not in self._loaded:
            self._loaded[key] = make(*arguments)
        return self._loaded[key]


def shared_toolkit(device: str) -> Toolkit:
    """For calls from Python, which would otherwise load the models every time. Each thread has its own."""
    return vars(_threads).setdefault(device, Toolkit(device))


def _directions(generator: "Generator", path: str | None) -> Directions:
    directions = Directions.read(path)
    if not directions.fit_mapping(generator.map(PROBE)[0]):
        raise SynmorphError(
            "The latent directions were fitted for another generator. "
            "Run `synmorph calibrate directions`, and name its file in the setting models.directions."
        )
    return directions
