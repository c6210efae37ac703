"""A light substitute for MIPGAN's VGG-16: the first stages of timm's ResNet-18."""

import timm
import torch
from safetensors.torch import load_file
from timm.data import IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD
from torch import nn
from torchvision.transforms import Normalize

from synmorph.weights import store


def load(device: str = "cpu") -> nn.Module:
    network = timm.create_model("resnet18", features_only=True, out_indices=(0, 1, 2))
    weights = load_file(store.path("resnet18"))
    network.load_state_dict({name: weights[name] for name in network.state_dict()})
    features = nn.Sequential(Normalize(IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD), network)
    return features.requires_grad_(False).eval().to(device).to(memory_format=torch.channels_last)
