"""StyleGAN2's synthesis as its paper states it, for one image: each layer modulates and demodulates its weight."""

import math
from collections.abc import Mapping, Sequence

import torch
from torch import Tensor
from torch.nn import functional as F


def synthesise(state: Mapping[str, Tensor], w: Tensor, noise: Sequence[Tensor]) -> Tensor:
    """Return (1, 3, side, side) for a latent of (1, 512). `state` has the names of NVIDIA's files."""
    noises, taps = iter(noise), 4 * state["synthesis.b4.resample_filter"]

    def modulated(layer: str) -> Tensor:
        style = F.linear(w, state[f"{layer}.affine.weight"] / math.sqrt(w.shape[1]), state[f"{layer}.affine.bias"])
        return state[f"{layer}.weight"] * style.view(1, -1, 1, 1)

    def convolve(x: Tensor, layer: str, up: bool = False) -> Tensor:
        weight = modulated(layer)
        weight = weight * torch.rsqrt(weight.square().sum((1, 2, 3), keepdim=True) + 1e-8)
        if up:
            x = F.conv_transpose2d(x, weight.transpose(0, 1), stride=2)
            x = F.conv2d(x, taps.expand(len(weight), 1, 4, 4), padding=1, groups=len(weight))
        else:
            x = F.conv2d(x, weight, padding=1)
        x = x + next(noises) * state[f"{layer}.noise_strength"] + state[f"{layer}.bias"].view(-1, 1, 1)
        return F.leaky_relu(x, 0.2) * math.sqrt(2)

    def to_rgb(x: Tensor, layer: str) -> Tensor:
        return F.conv2d(x, modulated(layer) / math.sqrt(x.shape[1]), state[f"{layer}.bias"])

    x = convolve(state["synthesis.b4.const"][None], "synthesis.b4.conv1")
    image = to_rgb(x, "synthesis.b4.torgb")
    while f"{(block := f'synthesis.b{2 * x.shape[-1]}')}.conv0.weight" in state:
        x = convolve(convolve(x, f"{block}.conv0", up=True), f"{block}.conv1")
        image = F.conv_transpose2d(image, taps.expand(3, 1, 4, 4), stride=2, padding=1, groups=3)
        image = image + to_rgb(x, f"{block}.torgb")
    return image
