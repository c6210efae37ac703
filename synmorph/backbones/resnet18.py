"""The first stages of timm's ResNet-18, run straight from its weights: importing timm takes longer than a score.

Its maps stand in for VGG-16's in MIPGAN's perceptual loss, and the `texture` detector pools them.
"""

from itertools import pairwise

from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional as F

from synmorph.weights import imagenet, store
from synmorph.weights.checkpoint import frozen

WIDTHS = (64, 64, 128, 256)


class Block(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        stride = outputs // inputs
        self.conv1, self.bn1 = _layer(inputs, outputs, 3, stride)
        self.conv2, self.bn2 = _layer(outputs, outputs, 3, 1)
        self.downsample = _layer(inputs, outputs, 1, stride) if stride > 1 else nn.Identity()

    def forward(self, x: Tensor) -> Tensor:
        return (self.bn2(self.conv2(self.bn1(self.conv1(x)).relu_())) + self.downsample(x)).relu_()


class ResNet18(nn.Module):
    def __init__(self, stages: int) -> None:
        super().__init__()
        self.conv1, self.bn1 = _layer(3, WIDTHS[0], 7, 2)
        self.stages = [nn.Sequential(Block(a, b), Block(b, b)) for a, b in pairwise(WIDTHS[: stages + 1])]
        for number, stage in enumerate(self.stages, 1):
            self.add_module(f"layer{number}", stage)

    def forward(self, images: Tensor) -> list[Tensor]:
        """From (N, 3, H, W), RGB in 0..1, to the maps of the stem and of each stage."""
        maps = [self.bn1(self.conv1(imagenet.standardise(images))).relu_()]
        x = F.max_pool2d(maps[0], 3, 2, 1)
        return maps + [x := stage(x) for stage in self.stages]


def load(device: str = "cpu", stages: int = 2) -> ResNet18:
    network, weights = ResNet18(stages), load_file(store.path("resnet18"))
    network.load_state_dict({name: weights[name] for name in network.state_dict()})
    return frozen(network, device)


def _layer(inputs: int, outputs: int, kernel: int, stride: int) -> nn.Sequential:
    return nn.Sequential(nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=False), nn.BatchNorm2d(outputs))
