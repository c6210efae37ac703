"""SFace (Zhong et al., TIP 2021), a MobileNet read from OpenCV Zoo's block-quantised ONNX file."""

from itertools import pairwise
from pathlib import Path

import onnx
import torch
from torch import Tensor, nn

from synmorph.arrays import Floats, Image
from synmorph.faces.alignment import ARCFACE_TEMPLATE, similarity_transform
from synmorph.faces.face import Face
from synmorph.recognition.network import RecognitionNetwork
from synmorph.runtime.devices import ONEDNN
from synmorph.weights import store

WIDTHS = (32, 64, 128, 128, 256, 256, 512, 512, 512, 512, 512, 512, 1024, 1024)
STRIDED = (3, 5, 7, 13)  # the blocks that halve the image, numbered as in the file
BLOCK = 64  # weights that share one quantisation scale


class SFace(RecognitionNetwork):
    size = 112
    dropout = 0.4
    """The rate that the network was trained with, between `features` and `head`. SER-FIQ turns it on."""

    def __init__(self, weights: dict[str, Tensor]) -> None:
        super().__init__()
        layers = _unit(weights, "conv_1", nn.Conv2d(3, WIDTHS[0], 3, padding=1))
        for number, (inputs, outputs) in enumerate(pairwise(WIDTHS), start=2):
            depthwise = nn.Conv2d(inputs, inputs, 3, 2 if number in STRIDED else 1, padding=1, groups=inputs)
            layers += _unit(weights, f"conv_{number}_dw", depthwise)
            layers += _unit(weights, f"conv_{number}", nn.Conv2d(inputs, outputs, 1, dilation=ONEDNN))
        self.trunk = nn.Sequential(*layers)
        self.scale, self.shift = (nn.Parameter(part[:, None, None]) for part in _batch_norm(weights, "bn1", 2e-5))
        scale, shift = _batch_norm(weights, "fc1", 2e-5)
        self.weight = nn.Parameter(_dequantise(weights, "pre_fc1_weight") * scale[:, None])
        self.bias = nn.Parameter(_dequantise(weights, "pre_fc1_bias") * scale + shift)

    def transform(self, image: Image, face: Face) -> Floats:
        return similarity_transform(face.five_points, ARCFACE_TEMPLATE)

    def features(self, crops: Tensor) -> Tensor:
        x = ((crops - 127.5) / 128).contiguous(memory_format=torch.channels_last)
        return (self.trunk(x) * self.scale + self.shift).flatten(1)

    def head(self, features: Tensor) -> Tensor:
        return nn.functional.linear(features, self.weight, self.bias)

    def forward(self, crops: Tensor) -> Tensor:
        return self.head(self.features(crops))


def load(device: str = "cpu") -> SFace:
    network = SFace(_read(store.path("sface")))
    network.fingerprint = store.fingerprint("sface")
    return network.requires_grad_(False).eval().to(device)


class _PReLU(nn.PReLU):
    def forward(self, input: Tensor) -> Tensor:
        """torch's own gradient is not vectorised, and takes as long as all the convolutions' together."""
        if not input.requires_grad:
            return super().forward(input)
        slope = self.weight[:, None, None]
        return input * input.detach().sign().relu_().mul_(1 - slope).add_(slope)


def _read(file: Path) -> dict[str, Tensor]:
    return {part.name: torch.tensor(onnx.numpy_helper.to_array(part)) for part in onnx.load(file).graph.initializer}


def _dequantise(weights: dict[str, Tensor], name: str) -> Tensor:
    if name in weights:
        return weights[name]
    values = weights[f"{name}_quantized"].float()
    scales, zeros = (
        weights[f"{name}_{part}"].repeat_interleave(BLOCK, -1)[..., : values.shape[-1]]
        for part in ("scales", "zero_point")
    )
    return (values - zeros) * scales


def _batch_norm(weights: dict[str, Tensor], name: str, epsilon: float) -> tuple[Tensor, Tensor]:
    """Return a batch norm as the scale and the shift that it amounts to."""
    scale = weights[f"{name}_gamma"] * torch.rsqrt(weights[f"{name}_moving_var"] + epsilon)
    return scale, weights[f"{name}_beta"] - weights[f"{name}_moving_mean"] * scale


def _unit(weights: dict[str, Tensor], name: str, conv: nn.Conv2d) -> list[nn.Module]:
    """Return a convolution with its batch norm folded in, and its activation."""
    scale, shift = _batch_norm(weights, f"{name}_batchnorm", 1e-3)
    kernel = _dequantise(weights, f"{name}_conv2d_weight").reshape(conv.weight.shape) * scale[:, None, None, None]
    conv.weight, conv.bias = nn.Parameter(kernel.contiguous(memory_format=torch.channels_last)), nn.Parameter(shift)
    activation = _PReLU(conv.out_channels)
    activation.weight = nn.Parameter(weights[f"{name}_relu_gamma"].flatten())
    return [conv, activation]
