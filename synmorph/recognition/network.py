"""Recognisers that are torch networks: batched, on any device, and differentiable for MIPGAN."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from synmorph.arrays import Floats, Image
from synmorph.faces.alignment import warp_crop
from synmorph.faces.face import Face
from synmorph.recognition.protocol import Metric
from synmorph.runtime.devices import full_precision, in_batches


class RecognitionNetwork(nn.Module, ABC):
    metric: Metric = "cosine"
    fingerprint: str
    size: int
    """The side of a crop, in pixels."""

    @abstractmethod
    def transform(self, image: Image, face: Face) -> Floats:
        """Return the (2, 3) affine matrix that maps the image to the crop."""

    @abstractmethod
    def forward(self, crops: Tensor) -> Tensor:
        """Map (N, 3, size, size) RGB floats from 0 to 255 to (N, dimensions) embeddings."""

    def crop(self, image: Image, face: Face) -> Image:
        return warp_crop(image, self.transform(image, face), (self.size, self.size))

    def batch(self, crops: Sequence[Image]) -> Tensor:
        """Return the crops as `forward` takes them, on the network's device."""
        return torch.from_numpy(np.stack(crops)).to(next(self.parameters()).device).permute(0, 3, 1, 2).float()

    @torch.inference_mode()
    def embed(self, crops: Sequence[Image]) -> Floats:
        def embed_some(some: Sequence[Image]) -> list[Floats]:
            return list(self(self.batch(some)).float().cpu().numpy())

        device = next(self.parameters()).device.type
        with full_precision():  # the least distance between identities must hold on every device
            return np.stack(in_batches(embed_some, crops, device, cpu_size=16, gpu_size=128))
