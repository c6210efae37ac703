"""The features of VGG-16 that MIPGAN's perceptual loss compares."""

import torch
from torch import Tensor, nn
from torchvision.models import vgg16

from synmorph.weights import imagenet, store
from synmorph.weights.checkpoint import frozen, read_checkpoint

TAPS = (1, 3, 8, 15)
"""The layers whose maps are compared: conv1_1, conv1_2, conv2_2 and conv3_3, each after its ReLU."""


class VGG16Features(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        with torch.device("meta"):  # most of its weights are never needed
            self.features = vgg16().features[: max(TAPS) + 1].to_empty(device="cpu")

    def forward(self, images: Tensor) -> list[Tensor]:
        """Return the maps at TAPS. `images` is (N, 3, H, W), RGB, from 0 to 1."""
        x, maps = imagenet.standardise(images), []
        for index, layer in enumerate(self.features):
            x = layer(x)
            if index in TAPS:
                maps.append(x)
        return maps


def load(device: str = "cpu") -> VGG16Features:
    network = VGG16Features()
    with store.reading("vgg16") as file:
        state = read_checkpoint(file)
        network.load_state_dict({name: state[name] for name in network.state_dict()})
    return frozen(network, device)
