"""The project's networks with random weights. They take as long as with the real ones, and need no files."""

from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
import timm
import torch
from torch import Tensor, nn

from synmorph.faces.alignment import ARCFACE_TEMPLATE
from synmorph.faces.face import LEFT_EYE, LEFT_MOUTH_CORNER, NOSE_TIP, RIGHT_EYE, RIGHT_MOUTH_CORNER, Face, FaceImage
from synmorph.generators.generator import Generator
from synmorph.generators.mobilestylegan import MobileStyleGAN
from synmorph.generators.stylegan2 import StyleGAN2
from synmorph.recognition import sface
from synmorph.recognition.dlib_resnet import DlibResNet
from synmorph.recognition.network import RecognitionNetwork
from synmorph.runtime.devices import fast_dtype
from synmorph.weights.checkpoint import frozen
from tests.publishers.nvidia_file import generator_state

FFHQ_CHANNELS = (512, 512, 512, 512, 512, 256, 128, 64, 32)


class SeededToolkit:
    """Has the methods of `Toolkit` that MIPGAN and training call. A `small` one has a narrow StyleGAN2."""

    def __init__(self, device: str, small: bool) -> None:
        torch.manual_seed(0)
        self.device = device
        self.stylegan2_state = generator_state([width // 16 if small else width for width in FFHQ_CHANNELS])

    def generator(self, name: str) -> Generator:
        return getattr(self, name)

    def recogniser(self, name: str) -> RecognitionNetwork:
        return getattr(self, name)

    def load(self, _catalogue: Any, name: str) -> nn.Module:
        return getattr(self, name)

    @cached_property
    def stylegan2(self) -> Generator:
        return frozen(StyleGAN2(self.stylegan2_state | {"c_dim": 0, "img_resolution": 1024}), self.device)

    @cached_property
    def mobilestylegan(self) -> Generator:
        generator = MobileStyleGAN(fast_dtype(self.device)).requires_grad_(False)
        for name, parameter in generator.named_parameters():
            if name.endswith(("modulation.bias", "up.bias")):
                parameter.fill_(1)
            elif name.endswith(("constant", "depthwise", "noise_strength")):
                parameter.normal_(std=0.5)
        return generator.eval().to(self.device)

    @cached_property
    def sface(self) -> RecognitionNetwork:
        weights = {"pre_fc1_weight": torch.randn(128, sface.WIDTHS[-1] * 49) / 200, "pre_fc1_bias": torch.zeros(128)}
        weights |= _batch_norm("bn1", sface.WIDTHS[-1]) | _batch_norm("fc1", 128) | _unit("conv_1", sface.WIDTHS[0], 27)
        for number, (inputs, outputs) in enumerate(pairwise(sface.WIDTHS), start=2):
            weights |= _unit(f"conv_{number}_dw", inputs, 9) | _unit(f"conv_{number}", outputs, inputs)
        return sface.SFace(weights).requires_grad_(False).eval().to(self.device)

    @cached_property
    def dlib(self) -> RecognitionNetwork:
        return frozen(DlibResNet(), self.device)

    @cached_property
    def resnet18(self) -> nn.Module:
        return frozen(timm.create_model("resnet18", features_only=True, out_indices=(0, 1, 2)), self.device)


def face_images(generator: Generator, count: int) -> list[FaceImage]:
    """Return the generator's images, each with landmarks where an FFHQ face has them."""
    landmarks, parts = np.zeros((68, 2)), (LEFT_EYE, RIGHT_EYE, NOSE_TIP, LEFT_MOUTH_CORNER, RIGHT_MOUTH_CORNER)
    for part, point in zip(parts, ARCFACE_TEMPLATE * 7 + 120, strict=True):
        landmarks[part] = point
    latents = generator.sample(np.random.default_rng(0), count)
    images = generator.render(latents, range(count))
    return [FaceImage(image, Face(landmarks), latent) for image, latent in zip(images, latents, strict=True)]


def _unit(name: str, outputs: int, inputs: int) -> dict[str, Tensor]:
    kernel, slope = torch.randn(outputs, inputs) * (2 / inputs) ** 0.5, torch.full([outputs], 0.2)
    return {f"{name}_conv2d_weight": kernel, f"{name}_relu_gamma": slope} | _batch_norm(f"{name}_batchnorm", outputs)


def _batch_norm(name: str, size: int) -> dict[str, Tensor]:
    values = {"gamma": 1.0, "moving_var": 1.0, "beta": 0.0, "moving_mean": 0.0}
    return {f"{name}_{part}": torch.full([size], value) for part, value in values.items()}
