"""MobileStyleGAN (Belousov, arXiv 2104.04767), read from the graph that its author publishes."""

import math
import zipfile
from collections.abc import Sequence
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from synmorph.generators import sketch
from synmorph.generators.generator import Generator, Sketch, resize
from synmorph.generators.mapping import W_DIM, MappingNetwork
from synmorph.generators.openvino_ir import Constant, read_constants
from synmorph.runtime.devices import ONEDNN, fast_dtype
from synmorph.weights import store

CHANNELS = (512, 512, 512, 512, 512, 256, 128, 64)
COARSE_BLOCKS, EARLY_BLOCKS = 3, 5  # they end at 32 and at 128 px
WHOLE, FACE = sketch.Window(), sketch.Window(5, 5, 5, 3)
HAAR = torch.tensor([[1, 1, 1, 1], [1, 1, -1, -1], [1, -1, 1, -1], [1, -1, -1, 1]]).reshape(4, 2, 2) / 2
"""These are the 2 x 2 patches of pixels that the bands LL, LH, HL and HH stand for."""


def modulate(x: Tensor, weight: Tensor, style: Tensor, axis: int) -> tuple[Tensor, Tensor]:
    """Scale the channels of `x` by the (N, C) style, or the input `axis` of the weight that `x` meets next."""
    # Scaling the weight saves a pass over the image, but serves one image only and makes gradients dearer.
    if len(x) == 1 and not style.requires_grad:
        return x, (weight * style[0].reshape(-1, *[1] * (3 - axis))).to(x.dtype)
    return x * style[:, :, None, None].to(x.dtype), weight.to(x.dtype)


def haar_kernel(channels: int) -> Tensor:
    """Return the inverse Haar transform as a grouped, transposed convolution. A channel's bands lie side by side."""
    group = min(channels // 4, 16)  # groups of one would be exact too, but only wide ones are vectorised
    block = torch.einsum("io,bhw->ibohw", torch.eye(group), HAAR).flatten(0, 1)
    return block.repeat(channels // len(block), 1, 1, 1)


def inverse_haar(x: Tensor, kernel: Tensor) -> Tensor:
    return F.conv_transpose2d(x, kernel, stride=2, groups=len(kernel) // (4 * kernel.shape[1]))


class ModulatedConv(nn.Conv2d):
    """A convolution whose inputs are scaled by a style. Demodulation is constant here, and is in the weights."""

    def __init__(self, inputs: int, outputs: int, kernel: int) -> None:
        super().__init__(inputs, outputs, kernel, padding=kernel // 2, dilation=ONEDNN if kernel == 1 else 1)
        self.modulation = nn.Linear(W_DIM, inputs)

    def styled(self, x: Tensor, w: Tensor) -> Tensor:
        assert self.bias is not None
        x, weight = modulate(x, self.weight, self.modulation(w), axis=1)
        return F.conv2d(x, weight, self.bias.to(x.dtype), padding=self.padding, dilation=self.dilation)


class StyledConv(nn.Module):
    def __init__(self, inputs: int, outputs: int, separable: bool = True) -> None:
        super().__init__()
        self.depthwise = nn.Parameter(torch.empty(inputs, 1, 3, 3)) if separable else None
        self.conv = ModulatedConv(inputs, outputs, 1 if separable else 3)
        self.noise_strength = nn.Parameter(torch.empty(()))

    def forward(self, x: Tensor, w: Tensor, noise: Tensor) -> Tensor:
        if self.depthwise is not None:  # it commutes with the style, so it can come first
            x = F.conv2d(x, self.depthwise.to(x.dtype), padding=1, groups=len(self.depthwise))
        return F.leaky_relu_(self.conv.styled(x, w).add_((noise * self.noise_strength).to(x.dtype)), 0.2)


class Block(nn.Module):
    haar: Tensor

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.register_buffer("haar", haar_kernel(inputs), persistent=False)
        self.up = nn.Linear(W_DIM, inputs)
        self.conv1 = StyledConv(inputs // 4, outputs)
        self.conv2 = StyledConv(outputs, outputs)

    def forward(self, x: Tensor, w: Tensor, noise1: Tensor, noise2: Tensor) -> Tensor:
        x = inverse_haar(*modulate(x, self.haar, self.up(w), axis=0))
        return self.conv2(self.conv1(x, w, noise1), w, noise2)


class MobileStyleGAN(Generator):
    resolution = 1024
    noise_sizes = (4, *(side for side in (8, 16, 32, 64, 128, 256, 512) for _ in range(2)))
    haar: Tensor

    def __init__(self, activations: torch.dtype) -> None:
        super().__init__()
        self.activations = activations
        self.mapping = MappingNetwork()
        self.constant = nn.Parameter(torch.empty(1, CHANNELS[0], 4, 4))
        self.stem = StyledConv(CHANNELS[0], CHANNELS[0], separable=False)
        self.blocks = nn.ModuleList(map(Block, CHANNELS[:-1], CHANNELS[1:]))
        self.head = ModulatedConv(CHANNELS[-1], 12, 1)
        self.register_buffer("haar", haar_kernel(12), persistent=False)

    def forward(self, w: Tensor, noise: Sequence[Tensor]) -> Tensor:
        return self._finish(self._early_features(w, noise), w, noise)

    def exact_and_sketch(self, w: Tensor, noise: Sequence[Tensor], side: int) -> tuple[Tensor, Sketch]:
        if side > sketch.SIDE:
            return super().exact_and_sketch(w, noise, side)
        features = self._early_features(w, noise)
        images = resize(self._finish(features.detach(), w.detach(), noise), sketch.SIDE)
        predict = sketch.fit_head(features.detach(), images, WHOLE)
        return resize(predict(features), side), lambda w: resize(predict(self._early_features(w, noise)), side)

    def face_and_sketch(self, w: Tensor, noise: Sequence[Tensor], rendered: Tensor) -> tuple[Tensor, Sketch]:
        """Sketch the face alone. The time saved pays for one more block, which cuts a recogniser's error to a third."""
        face = partial(self._early_features, noise=noise, blocks=EARLY_BLOCKS + 1, window=FACE)
        features = face(w)
        predict = sketch.fit_head(features.detach(), rendered, FACE)
        return predict(features), lambda w: predict(face(w))

    def _early_features(
        self, w: Tensor, noise: Sequence[Tensor], blocks: int = EARLY_BLOCKS, window: sketch.Window = WHOLE
    ) -> Tensor:
        """Return the features after the first `blocks` blocks, within the window."""
        x = self.stem(self.constant.expand(len(w), -1, -1, -1), w.flatten(1), noise[0])
        x = self._run(range(COARSE_BLOCKS), x.to(memory_format=torch.channels_last), w, noise)
        return self._run(range(COARSE_BLOCKS, blocks), window.cut(x), w, [*map(window.cut, noise)])

    def _finish(self, features: Tensor, w: Tensor, noise: Sequence[Tensor]) -> Tensor:
        x = self._run(range(EARLY_BLOCKS, len(self.blocks)), features, w, noise)
        return inverse_haar(self.head.styled(x, w.flatten(1)).float(), self.haar)

    def _run(self, blocks: range, x: Tensor, w: Tensor, noise: Sequence[Tensor]) -> Tensor:
        for index in blocks:
            # Rounding in the small early layers would move the face's shape, and would save no time.
            x = x.to(self.activations) if index >= COARSE_BLOCKS else x
            x = self.blocks[index](x, w.flatten(1), *noise[2 * index + 1 : 2 * index + 3])
        return x


def load(device: str = "cpu") -> MobileStyleGAN:
    mapping, synthesis = read_graphs()
    generator = MobileStyleGAN(fast_dtype(device))
    generator.load_state_dict(_mapping_state(mapping) | _synthesis_state(synthesis))
    return generator.requires_grad_(False).eval().to(device)


def read_graphs() -> tuple[list[Constant], list[Constant]]:
    with zipfile.ZipFile(store.path("mobilestylegan")) as wheel:
        return (
            read_constants(wheel, "random_face/data/MappingNetwork"),
            read_constants(wheel, "random_face/data/SynthesisNetwork"),
        )


def baked_noise(synthesis: list[Constant]) -> list[Tensor]:
    """Return the graph's fixed, scaled noise. Only its strength is used, since the noise would mark every image."""
    return [c.value for c in synthesis if c.consumer == "Add" and c.value.shape[:2] == (1, 1)]


def _mapping_state(constants: list[Constant]) -> dict[str, Tensor]:
    weights = [c.value for c in constants if c.value.shape == (W_DIM, W_DIM)]
    biases = [c.value for c in constants if c.value.shape == (W_DIM,)]
    return {
        f"mapping.layers.{index}.{part}": value
        for part, values in (("weight", weights), ("bias", biases))
        for index, value in enumerate(values)
    }


def _synthesis_state(constants: list[Constant]) -> dict[str, Tensor]:
    named = {c.name.removeprefix("m."): c.value for c in constants}
    # The exporter dropped these constants' names, but they come in the order of the layers.
    kernels = (c.value for c in constants if c.consumer == "Convolution")
    strengths = (noise.square().mean().sqrt() for noise in baked_noise(constants))
    state = {"constant": named["input.input"]}

    def modulation(ours: str, theirs: str, gain: float = 1, order: Tensor | slice = slice(None)) -> None:
        state[f"{ours}.weight"] = named[f"{theirs}.modulation.weight"][order] * gain
        state[f"{ours}.bias"] = named[f"{theirs}.modulation.bias"][0, order] * gain

    def conv(ours: str, theirs: str, taps: int, feeds_haar: bool) -> None:
        kernel = next(kernels)
        order = _band_order(len(kernel)) if feeds_haar else slice(None)
        modulation(f"{ours}.modulation", f"{theirs}.conv", 1 / math.sqrt(taps * kernel.shape[1]))
        state[f"{ours}.weight"] = kernel[order]
        state[f"{ours}.bias"] = named[f"{theirs}.bias"].flatten()[order]

    conv("stem.conv", "conv1", 9, feeds_haar=True)
    state["stem.noise_strength"] = next(strengths)
    last = len(CHANNELS) - 2
    for index, inputs in enumerate(CHANNELS[:-1]):
        modulation(f"blocks.{index}.up", f"layers.{index}.up", order=_band_order(inputs))
        for layer in ("conv1", "conv2"):
            ours, theirs = f"blocks.{index}.{layer}", f"layers.{index}.{layer}"
            conv(f"{ours}.conv", theirs, 9, feeds_haar=layer == "conv2" and index < last)
            state[f"{ours}.depthwise"] = named[f"{theirs}.conv.weight_dw"][:, 0]
            state[f"{ours}.noise_strength"] = next(strengths)
    conv("head", f"layers.{last}.to_img", 1, feeds_haar=True)
    return state


def _band_order(channels: int) -> Tensor:
    """Return the order that puts each channel's four bands side by side. The graph holds all LL bands first."""
    low, high = torch.arange(channels).split([channels // 4, 3 * channels // 4])
    return torch.column_stack([low, high.reshape(-1, 3)]).flatten()
