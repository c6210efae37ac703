"""The models that a process can load, and the setting that names those of a build."""

import threading
from dataclasses import dataclass
from typing import TYPE_CHECKING

from synmorph.errors import SynmorphError
from synmorph.faces.locator import FaceLocator
from synmorph.faces.pose import POSE_ESTIMATORS, PoseEstimator
from synmorph.generators.catalogue import GENERATORS
from synmorph.generators.directions import Directions
from synmorph.io.settings import Section
from synmorph.recognition.catalogue import load_recogniser
from synmorph.recognition.protocol import Recogniser
from synmorph.runtime.model_cache import ModelCache

if TYPE_CHECKING:
    from synmorph.generators.generator import Generator

_threads = threading.local()


class Models(Section):
    generator: str = "mobilestylegan"
    directions: str | None = None
    """A file from `synmorph calibrate directions`. By default, the shipped one for the FFHQ generators."""
    recogniser: str = "sface"
    """Keeps identities apart, keeps mated samples close, and pairs subjects."""
    pose: str = "landmarks"


@dataclass(frozen=True, eq=False)
class FaceModels:
    """The models that draw a generated face and check it."""

    generator: "Generator"
    directions: Directions
    locator: FaceLocator
    pose: PoseEstimator
    recogniser: Recogniser


class Toolkit(ModelCache):
    """Every job gets its worker's toolkit, and takes from it the models that it passes on."""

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

    def face_models(self, models: Models) -> FaceModels:
        return self.once(self._face_models, models)

    def _face_models(self, models: Models) -> FaceModels:
        generator, recogniser = self.generator(models.generator), self.recogniser(models.recogniser)
        return FaceModels(generator, self.directions(models), self.face_locator, self.pose(models.pose), recogniser)


def shared_toolkit(device: str) -> Toolkit:
    """Return this thread's toolkit, so that calls from Python do not load the models every time."""
    return vars(_threads).setdefault(device, Toolkit(device))


def _directions(generator: "Generator", path: str | None) -> Directions:
    directions = Directions.read(path)
    if not directions.fit_mapping(generator.mapping_fingerprint()):
        raise SynmorphError(
            "The latent directions were fitted for another generator. "
            "Run `synmorph calibrate directions`, and name its file in the setting models.directions."
        )
    return directions
