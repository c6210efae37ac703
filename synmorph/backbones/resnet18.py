"""The first stages of timm's ResNet-18, frozen.

Its feature maps stand in for VGG-16's in MIPGAN's perceptual loss, and the `texture` detector pools them.
"""

import torch
from safetensors.torch import load_file
from torch import Tensor, nn

from synmorph.weights import imagenet, store
from synmorph.weights.checkpoint import frozen

WIDTHS = (64, 64, 128, 256)
"""The channels of the stem and of the first three stages."""


class ResNet18Features(nn.Module):
    def __init__(self, stages: int) -> None:
        import timm  # it takes seconds to import, so only what runs this network pays for it

        super().__init__()
        with torch.device("meta"):  # random weights would only be overwritten
            self.resnet = timm.create_model("resnet18", features_only=True, out_indices=tuple(range(stages + 1)))
        weights = load_file(store.path("resnet18"))
        self.resnet.load_state_dict({name: weights[name] for name in self.resnet.state_dict()}, assign=True)

    def forward(self, images: Tensor) -> list[Tensor]:
        """Return the maps of the stem and of each stage. `images` is (N, 3, H, W), RGB, from 0 to 1."""
        return self.resnet(imagenet.standardise(images))


def load(device: str = "cpu", stages: int = 2) -> ResNet18Features:
    return frozen(ResNet18Features(stages), device)
