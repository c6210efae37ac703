"""Draw the generators' noise on the device that renders. An image's noise depends only on its seed and that device."""

from collections.abc import Sequence

import torch
from torch import Tensor

_BITS = 23  # so that every quantile is exact in float32, and none is 0 or 1


def normal_noise(seeds: Sequence[int], count: int, device: torch.device) -> Tensor:
    """Return (len(seeds), count) standard normal values. The CPU and a GPU draw different ones."""
    if device.type == "cpu":
        return torch.stack([torch.randn(count, generator=torch.Generator().manual_seed(int(seed))) for seed in seeds])
    return hashed_noise(seeds, count, device)


def hashed_noise(seeds: Sequence[int], count: int, device: torch.device) -> Tensor:
    """Compute each value from its seed and its position, with SplitMix64 (Steele, Lea and Flood, OOPSLA 2014).

    torch's own CUDA generator would need a call for each image, and does not promise the same values on every card.
    """
    starts = _mix(torch.tensor([int(seed) for seed in seeds], device=device))
    bits = _mix(starts[:, None] + torch.arange(1, count + 1, device=device) * _signed(0x9E3779B97F4A7C15))
    return torch.special.ndtri((_shift_right(bits, 64 - _BITS).float() + 0.5) / 2**_BITS)


def _mix(x: Tensor) -> Tensor:
    x = (x ^ _shift_right(x, 30)) * _signed(0xBF58476D1CE4E5B9)
    x = (x ^ _shift_right(x, 27)) * _signed(0x94D049BB133111EB)
    return x ^ _shift_right(x, 31)


def _shift_right(x: Tensor, places: int) -> Tensor:
    """Shift as if the numbers had no sign. torch has no arithmetic on unsigned 64-bit numbers."""
    return (x >> places) & ((1 << 64 - places) - 1)


def _signed(number: int) -> int:
    return number - (1 << 64)
