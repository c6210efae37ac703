"""How torch is run on the hardware at hand."""

import ctypes
import platform
from collections.abc import Callable, Sequence
from typing import TypeVar

import cv2
import torch

from synmorph.errors import SynmorphError

ONEDNN = 2
"""The dilation to give a 1 x 1 convolution. It changes no value, but keeps a single thread off torch's slow kernel."""

T = TypeVar("T")
R = TypeVar("R")

_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4


def choose_device(device: str | None = None) -> str:
    """The device asked for, checked; or the GPU where there is one."""
    if device is None:
        return "cuda" if torch.cuda.is_available() else "cpu"
    if device != "cpu" and not (device.startswith("cuda") and torch.cuda.is_available()):
        raise SynmorphError(f"This machine has no device {device!r}. Use 'cpu', or 'cuda' where there is a GPU.")
    return device


def fast_dtype(device: str) -> torch.dtype:
    """bfloat16 on processors that compute in it natively, and float32 elsewhere."""
    native = device == "cpu" and torch.cpu.get_capabilities().get("avx512_bf16", False)
    return torch.bfloat16 if native else torch.float32


def dedicate_process(threads: int) -> None:
    """Set up a process that synmorph owns. Never call this in a user's own."""
    torch.set_num_threads(threads)
    cv2.setNumThreads(threads)
    if platform.libc_ver()[0] == "glibc":
        # glibc gives large blocks back at once, and faulting them in again costs more than a render's arithmetic.
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_MAX, 0)
        libc.mallopt(_M_TRIM_THRESHOLD, -1)


def in_batches(
    work: Callable[[Sequence[T]], Sequence[R]], items: Sequence[T], device: str, cpu_size: int = 1
) -> list[R]:
    """A CPU is fastest on large images one at a time. A GPU takes all at once, halved until they fit its memory."""
    size, results = cpu_size if device == "cpu" else len(items), list[R]()
    while len(results) < len(items):
        try:
            results.extend(work(items[len(results) : len(results) + size]))
        except torch.OutOfMemoryError as error:
            if size == 1:
                raise SynmorphError("One image does not fit the GPU's memory. Raise --gpus-per-worker.") from error
            size //= 2
    return results
