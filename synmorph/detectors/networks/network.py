"""A single-image detector that is a timm network on an aligned crop of the face. This is all but its training."""

from abc import abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor

from synmorph.arrays import Floats, Image
from synmorph.backbones.fast_layers import speed_up
from synmorph.backbones.timm_network import Network
from synmorph.detectors.detector import Arrays, Detector, Examples, TaskResources
from synmorph.detectors.networks.settings import NetworkSettings
from synmorph.faces.aligned_crop import aligned_crop
from synmorph.faces.face import FaceImage
from synmorph.io.settings import Section
from synmorph.runtime.devices import full_precision, in_batches
from synmorph.runtime.executor import Resource
from synmorph.weights import store

CPU_BATCH = 4  # more would fall out of a core's cache


class CropNetwork(Detector):
    Settings: ClassVar[type[NetworkSettings]]
    differential = False
    resources = TaskResources(fit=Resource.GPU, score=Resource.GPU_SHARE)
    network: Network

    @property
    @abstractmethod
    def outputs(self) -> int:
        """How many values the network gives for each crop."""

    @abstractmethod
    def loss(self, outputs: Tensor, classes: Tensor) -> Tensor:
        """Return the mean loss of a batch. `classes` are those of `Examples`."""

    def reference_arrays(self, train: Examples, seed: int) -> Arrays:
        """Compute, with the network as it is now, whatever `decide` compares its outputs with."""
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
        """Make a new network on the toolkit's device."""
        settings = self.settings
        network = Network(settings.backbone, self.outputs, settings.size, pretrained, settings.weights, settings.detail)
        if self.toolkit.device == "cpu":
            speed_up(network)
        self.network = network.to(self.toolkit.device)

    def prepare(self, image: FaceImage, probe: FaceImage | None) -> Image:
        return aligned_crop(image, self.settings.size, self.settings.zoom)

    def state(self) -> Arrays:
        """Return a copy of the network's weights, as `load` takes them."""
        return {f"network.{key}": value.cpu().numpy().copy() for key, value in self.network.state_dict().items()}

    def load(self, arrays: Arrays) -> None:
        self.build(pretrained=False)
        self.network.load_state_dict(tensors_under("network.", arrays))
        self.arrays = {key: array for key, array in arrays.items() if not key.startswith("network.")}

    @torch.inference_mode()
    def embed(self, inputs: np.ndarray) -> Floats:
        """This runs in float32, since TF32's rounding depends on the batch, unless the caller turned autocast on."""
        device, network = self.toolkit.device, self.network.eval()

        def run(rows: Sequence[int]) -> list[Floats]:
            return list(network(torch.from_numpy(inputs[list(rows)]).to(device)).double().cpu().numpy())

        with full_precision():
            return np.stack(in_batches(run, range(len(inputs)), device, CPU_BATCH, gpu_size=len(inputs)))


def tensors_under(prefix: str, arrays: Arrays) -> dict[str, Tensor]:
    """Return the arrays whose keys start with `prefix`, as tensors and without that prefix."""
    return {key.removeprefix(prefix): torch.tensor(array) for key, array in arrays.items() if key.startswith(prefix)}
