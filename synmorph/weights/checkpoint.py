"""Torch checkpoints, read as data."""

from pathlib import Path
from typing import Any, TypeVar

import torch
from torch import nn

M = TypeVar("M", bound=nn.Module)


def read_checkpoint(file: Path) -> dict[str, Any]:
    return torch.load(file, map_location="cpu", weights_only=True)


def frozen(network: M, device: str) -> M:
    """Return the network ready for inference, in the memory layout that convolutions are fastest in."""
    network.requires_grad_(False).eval()
    return network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
