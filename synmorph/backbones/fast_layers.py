"""Layers whose gradients stay on the CPU's fast kernels. The stock ones take most of MobileNet's training time.

oneDNN falls back to a matrix product for each channel in two gradients of a depthwise convolution: the weights', for
a kernel wider than 3, and the input's, for a stride in bfloat16.
"""

from collections import OrderedDict
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import conv2d

from synmorph.runtime.devices import ONEDNN

_GATE_PARTS = ["conv_reduce", "act1", "conv_expand", "gate"]
"""The layers of EfficientNet's squeeze-and-excitation block. A block with any others is left as it is."""


def speed_up(network: nn.Module) -> None:
    """Change a network in place, for the CPU. Its values, its gradients and its parameters' names stay the same."""
    for name, layer in list(network.named_modules()):
        if isinstance(layer, nn.Conv2d) and layer.kernel_size == (1, 1):
            layer.dilation = (ONEDNN, ONEDNN)
        elif type(layer) is nn.Conv2d and 1 < layer.groups == layer.in_channels == layer.out_channels:
            plain = layer.bias is None and layer.dilation == (1, 1) and layer.padding_mode == "zeros"
            if plain and not isinstance(layer.padding, str):
                layer.__class__ = _Depthwise
        elif type(layer).__name__ == "SqueezeExcite" and list(parts := dict(layer.named_children())) == _GATE_PARTS:
            network.set_submodule(name, _SqueezeExcite(OrderedDict(parts)))
        elif isinstance(layer, nn.SiLU | nn.Hardswish):
            layer.inplace = False  # in place, autograd copies the input first


class _SqueezeExcite(nn.Sequential):
    def forward(self, input: Tensor) -> Tensor:
        # A mean's gradient comes back in the order of its axes, and any but channels last slows every layer before it.
        return input * super().forward(input.permute(0, 2, 3, 1).mean((1, 2))[..., None, None])


class _Depthwise(nn.Conv2d):
    def forward(self, input: Tensor) -> Tensor:
        if not (input.is_cpu and torch.is_grad_enabled()):
            return super().forward(input)
        return _Convolve.apply(input, self.weight.to(input.dtype), self.stride, self.padding)


class _Convolve(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, stride: tuple[int, int], padding: tuple[int, int]) -> Tensor:
        ctx.save_for_backward(x, weight)
        ctx.geometry = stride, padding
        with torch.autocast("cpu", enabled=False):
            return conv2d(x, weight, None, stride, padding, 1, len(weight))

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, Tensor, None, None]:
        (x, weight), (stride, padding) = ctx.saved_tensors, ctx.geometry
        channels, _, height, width = weight.shape
        gradient = spread = gradients[0].contiguous(memory_format=torch.channels_last)

        def stock(which: int, gradient: Tensor, stride: tuple[int, int]) -> Tensor:
            geometry, wanted = (stride, padding, (1, 1), False, (0, 0), channels), (which == 0, which == 1, False)
            return torch.ops.aten.convolution_backward(gradient, x, weight, None, *geometry, wanted)[which]

        if stride != (1, 1):  # a stride only leaves outputs out, and those have no gradient
            rows, columns = x.shape[2] + 2 * padding[0] - height + 1, x.shape[3] + 2 * padding[1] - width + 1
            spread = gradient.new_zeros(len(x), rows, columns, channels).permute(0, 3, 1, 2)
            spread[..., :: stride[0], :: stride[1]] = gradient
        of_input = stock(0, spread, (1, 1))
        if width <= 3:
            return of_input, stock(1, gradient, stride), None, None
        # The weights' gradient is itself a depthwise convolution: of each image, with its own gradient as the kernel.
        shares = [
            conv2d(image, kernel.transpose(0, 1), None, 1, padding, stride, channels)
            for image, kernel in zip(x.split(1), gradient.split(1), strict=True)
        ]
        return of_input, torch.cat(shares).sum(0, dtype=torch.float32)[:, None, :height, :width], None, None
