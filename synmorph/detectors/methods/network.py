"""Single-image detectors that are a network on an aligned crop of the face."""

from abc import abstractmethod
from pathlib import Path
from typing import Annotated, ClassVar, Literal

import cv2
import numpy as np
import torch
from pydantic import BeforeValidator, Field, NonNegativeFloat, PositiveFloat, PositiveInt
from torch import Tensor

from synmorph.arrays import Floats, Image
from synmorph.backbones.timm_network import Network
from synmorph.detectors.detector import Arrays, Detector, Examples, History, TaskResources
from synmorph.detectors.training.augmentation import Augmentation
from synmorph.faces.alignment import ARCFACE_TEMPLATE, similarity_transform, warp_crop
from synmorph.faces.face import FaceImage
from synmorph.io.folder import Folder
from synmorph.io.settings import Names, Section
from synmorph.runtime.executor import Resource
from synmorph.weights import store

Zoom = Annotated[float, Field(ge=0.5, le=8)]

CENTRE = (56, 72)  # of the template, on the nose
_ONE_OR_MORE = (
    BeforeValidator(lambda value: [value] if isinstance(value, int | float) else value),
    Field(min_length=1),
)


class NetworkSettings(Section):
    backbone: str
    """Any name in timm, with the tag of its weights."""
    pretrained: bool = True
    weights: str | None = None
    """A file of the backbone's pretrained weights, in place of timm's."""
    size: Annotated[int, Field(ge=32, le=1024)] = 224
    zoom: Zoom = 1
    """At 1 the crop is a recogniser's, from forehead to chin. More shows less of the face, in finer detail."""
    detail: NonNegativeFloat = 0
    """How much the skin's texture is amplified. Blending weakens it, and an ImageNet network starts out blind to it."""
    images: PositiveInt = 60_000
    """How many the network sees, unless it stops early."""
    batch: Annotated[int, Field(ge=4)] = 16
    learning_rate: Annotated[Names[PositiveFloat], *_ONE_OR_MORE] = (3e-4,)
    optimiser: Annotated[Names[Literal["adam", "sgd", "rmsprop"]], *_ONE_OR_MORE] = ("adam",)
    """Each is tried with each learning rate."""
    weight_decay: NonNegativeFloat = 1e-6
    checks: PositiveInt = 10
    """On dev, evenly spread. Each leaves a checkpoint."""
    patience: PositiveInt = 4
    """Training stops after this many checks that are no better than the best."""
    augmentation: Augmentation = Augmentation()


class NetworkDetector(Detector):
    Settings: ClassVar[type[NetworkSettings]]
    differential = False
    resources = TaskResources(fit=Resource.GPU, score=Resource.GPU_SHARE)
    network: Network

    @property
    @abstractmethod
    def outputs(self) -> int: ...

    @abstractmethod
    def loss(self, outputs: Tensor, classes: Tensor) -> Tensor: ...

    def settle(self, train: Examples, seed: int) -> Arrays:
        """What scoring needs besides the network, as that stands now."""
        return {}

    @property
    def encoding(self) -> str:
        return f"crops-{self.settings.size}-{self.settings.zoom:g}"

    @property
    def origin(self) -> str:
        file = Path(self.settings.weights or "")
        return store.file_sha256(file) if file.is_file() else ""

    @property
    def planned_images(self) -> int:
        return -(-self.settings.images // self.settings.batch) * self.settings.batch

    def candidates(self) -> list[Section]:
        return [
            self.settings.model_copy(update={"learning_rate": (rate,), "optimiser": (optimiser,)})
            for optimiser in self.settings.optimiser
            for rate in self.settings.learning_rate
        ]

    def fetch(self) -> None:
        self.build(self.settings.pretrained)

    def build(self, pretrained: bool) -> None:
        settings = self.settings
        network = Network(settings.backbone, self.outputs, settings.size, pretrained, settings.weights, settings.detail)
        self.network = network.to(self.toolkit.device)

    def prepare(self, image: FaceImage, probe: FaceImage | None) -> Image:
        size = self.settings.size
        template = ((ARCFACE_TEMPLATE - CENTRE) * self.settings.zoom + CENTRE) * size / 112
        transform = similarity_transform(image.face.five_points, template)
        return warp_crop(image.image, transform, (size, size), cv2.BORDER_REFLECT_101)

    def fit(self, train: Examples, dev: Examples, seed: int, scratch: Folder) -> tuple[Arrays, History]:
        from synmorph.detectors.training.loop import TrainingLoop

        return TrainingLoop(self, train, dev, seed, scratch).run()

    def state(self) -> Arrays:
        """A copy of the network, as `load` takes it."""
        return {f"network.{key}": value.cpu().numpy().copy() for key, value in self.network.state_dict().items()}

    def load(self, arrays: Arrays) -> None:
        self.build(pretrained=False)
        self.network.load_state_dict(tensors_under("network.", arrays))
        self.arrays = {key: array for key, array in arrays.items() if not key.startswith("network.")}

    @torch.inference_mode()
    def embed(self, inputs: np.ndarray) -> Floats:
        """In float32, without TF32 and its batch-dependent rounding, unless the caller has turned autocast on."""
        device = self.toolkit.device
        step = 4 if device == "cpu" else len(inputs)  # more than a few would fall out of a core's cache
        with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
            outputs = [self.network.eval()(part.to(device)) for part in torch.tensor(inputs).split(step)]
        return torch.cat(outputs).double().cpu().numpy()


def tensors_under(prefix: str, arrays: Arrays) -> dict[str, Tensor]:
    return {key.removeprefix(prefix): torch.tensor(array) for key, array in arrays.items() if key.startswith(prefix)}
