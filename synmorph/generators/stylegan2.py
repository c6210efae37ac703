"""StyleGAN2 (Karras et al., arXiv 1912.04958) in plain torch operators, read from NVIDIA's pickle.

Styles and demodulation scale the activations, not the weights, so a batch shares one dense convolution. Only a lone,
large image has its weights scaled.
"""

import math
from abc import abstractmethod
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from synmorph.generators.generator import Generator
from synmorph.generators.mapping import W_DIM, MappingNetwork
from synmorph.generators.nvidia_pickle import read_generator
from synmorph.weights import store
from synmorph.weights.checkpoint import frozen

GAIN = math.sqrt(2)
LARGE = 512
"""From this side of a layer's input on, passes over memory cost more than arithmetic."""


class Layer(nn.Module):
    """The base class of styled convolutions and toRGB layers. `file` is what `read_generator` returns."""

    def __init__(self, file: dict[str, Any], name: str) -> None:
        super().__init__()
        self.weight = nn.Parameter(file[f"{name}.weight"])
        self.bias = nn.Parameter(file[f"{name}.bias"].view(-1, 1, 1))
        self.affine = nn.Linear(W_DIM, self.weight.shape[1])
        self.affine.load_state_dict(_dense(file, f"{name}.affine"))
        self.limit: float | None = file.get(f"{name}.conv_clamp")

    def clamp(self, x: Tensor) -> Tensor:
        return x if self.limit is None else x.clamp(-self.limit, self.limit)


class StyledConv(Layer):
    def __init__(self, file: dict[str, Any], name: str) -> None:
        super().__init__(file, name)
        self.noise_strength = nn.Parameter(file[f"{name}.noise_strength"])
        self.energy = nn.Buffer(self.weight.detach().square().sum((2, 3)).T)

    def forward(self, x: Tensor, w: Tensor, noise: Tensor) -> Tensor:
        style = self.affine(w)
        # The activation's gain goes into the small operands, which saves a pass over the image.
        demodulation, bias = GAIN * torch.rsqrt(style.square() @ self.energy + 1e-8), GAIN * self.bias
        if len(x) == 1 and not style.requires_grad and x.shape[-1] >= LARGE:
            x = self.convolve(x, (demodulation.T * style)[:, :, None, None], bias.flatten())
        else:
            x = self.convolve((x * style[:, :, None, None]).contiguous(memory_format=torch.channels_last))
            x = x.mul_(demodulation[:, :, None, None]).add_(bias)
        return self.clamp(F.leaky_relu_(x.add_(noise * (GAIN * self.noise_strength)), 0.2))

    @abstractmethod
    def convolve(self, x: Tensor, scale: Tensor | None = None, bias: Tensor | None = None) -> Tensor:
        """Apply the layer's convolution. `scale` is (outputs, inputs, 1, 1), and multiplies the weight."""


class SameConv(StyledConv):
    """A styled convolution that keeps the size of its input."""

    def convolve(self, x: Tensor, scale: Tensor | None = None, bias: Tensor | None = None) -> Tensor:
        return F.conv2d(x, self.weight if scale is None else self.weight * scale, bias, padding=1)


class UpConv(StyledConv):
    """A styled convolution that doubles the size of its input.

    oneDNN is slow to give an odd width, so the image and the blur each gain a row and a column of zeros.
    """

    def __init__(self, file: dict[str, Any], name: str) -> None:
        super().__init__(file, name)
        self.blur = nn.Buffer(F.pad(_blur(file, len(self.weight)), (0, 1, 0, 1)))
        self.weight = nn.Parameter(self.weight.transpose(0, 1))

    def convolve(self, x: Tensor, scale: Tensor | None = None, bias: Tensor | None = None) -> Tensor:
        weight = self.weight if scale is None else self.weight * scale.transpose(0, 1)
        x = F.conv_transpose2d(x, weight, stride=2, output_padding=1)
        return F.conv2d(x, self.blur, bias, padding=1, groups=len(self.blur))


class ToRGB(Layer):
    def forward(self, x: Tensor, w: Tensor) -> Tensor:
        weight = self.affine(w)[:, :, None] * self.weight.flatten(1).T / math.sqrt(x.shape[1])
        rgb = (x.flatten(2).mT @ weight).mT.unflatten(2, x.shape[2:])
        return self.clamp(rgb + self.bias)


class StyleGAN2(Generator):
    def __init__(self, file: dict[str, Any]) -> None:
        super().__init__()
        if file["c_dim"] or "synthesis.b4.torgb.weight" not in file:
            raise ValueError("only unconditional generators of the 'skip' architecture are supported")
        self.resolution = file["img_resolution"]
        sides = [1 << power for power in range(2, self.resolution.bit_length())]
        self.noise_sizes = (4, *(side for side in sides[1:] for _ in range(2)))
        self.style_slots = 2 * len(sides)

        self.mapping = MappingNetwork(sum(name.startswith("mapping.fc") and name.endswith(".weight") for name in file))
        for index, layer in enumerate(self.mapping.layers):
            layer.load_state_dict(_dense(file, f"mapping.fc{index}", file.get(f"mapping.fc{index}.bias_gain", 0.01)))
        self.constant = nn.Parameter(file["synthesis.b4.const"][None])
        self.blur = nn.Buffer(_blur(file, 3))
        self.ups = nn.ModuleList(UpConv(file, f"synthesis.b{side}.conv0") for side in sides[1:])
        self.convs = nn.ModuleList(SameConv(file, f"synthesis.b{side}.conv1") for side in sides)
        self.to_rgbs = nn.ModuleList(ToRGB(file, f"synthesis.b{side}.torgb") for side in sides)

    def forward(self, w: Tensor, noise: Sequence[Tensor]) -> Tensor:
        ws = w.float().reshape(len(w), -1, W_DIM).expand(-1, self.style_slots, -1).unbind(1)
        # The FFHQ weights were trained in float32 with no clamp, so nothing keeps them within float16's range.
        with torch.autocast(w.device.type, enabled=False):
            x = self.convs[0](self.constant, ws[0], noise[0])
            image = self.to_rgbs[0](x, ws[1])
            for level, up in enumerate(self.ups, 1):
                x = up(x, ws[2 * level - 1], noise[2 * level - 1])
                x = self.convs[level](x, ws[2 * level], noise[2 * level])
                image = F.conv_transpose2d(image, self.blur, stride=2, padding=1, groups=3)
                image = image + self.to_rgbs[level](x, ws[2 * level + 1])
        return image


def load(device: str = "cpu") -> StyleGAN2:
    with store.reading("stylegan2") as file:
        generator = StyleGAN2(read_generator(file))
    return frozen(generator, device)


def _dense(file: dict[str, Any], name: str, rate: float = 1) -> dict[str, Tensor]:
    """Return a dense layer's state, with the equalised learning rate's gains applied."""
    return {"weight": file[f"{name}.weight"] * (rate / math.sqrt(W_DIM)), "bias": file[f"{name}.bias"] * rate}


def _blur(file: dict[str, Any], channels: int) -> Tensor:
    """Return the low-pass filter for each channel, with a gain that makes up for the zeros that upsampling inserts."""
    return (4 * file["synthesis.b4.resample_filter"]).view(4, 4).repeat(channels, 1, 1, 1)
