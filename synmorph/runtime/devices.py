"""How torch is run on the hardware at hand."""

import ctypes
import platform
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TypeVar

import cv2
import torch

from synmorph.errors import SynmorphError

ONEDNN = 2
"""The dilation to give a 1 x 1 convolution. It changes no value, but keeps a single thread off torch's slow kernel."""

CUDA_CONTEXT_BYTES = 600 << 20  # what a process holds on a GPU outside torch's allocator; an estimate

T = TypeVar("T")
R = TypeVar("R")

_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4


def choose_device(device: str | None = None) -> str:
    """Return the device that was asked for, after checking it. By default it is the GPU, if one can be used."""
    if device is None:
        return "cpu" if cuda_problem() else "cuda"
    if device != "cpu" and not (device.startswith("cuda") and not cuda_problem(device)):
        raise SynmorphError(f"This machine has no device {device!r}. Use 'cpu', or 'cuda' where there is a GPU.")
    return device


def cuda_problem(device: str = "cuda") -> str | None:
    """Return why torch cannot compute on the GPU, or None if it can. Only a real kernel shows a card to be too old."""
    try:
        torch.ones(1, device=device).add_(1).item()
    except (AssertionError, RuntimeError) as error:  # a build without CUDA raises the first
        return str(error).strip().partition("\n")[0].partition(". ")[0].rstrip(".")
    return None


def fast_dtype(device: str) -> torch.dtype:
    """Return bfloat16 on processors that compute in it natively, and float32 elsewhere."""
    native = device == "cpu" and torch.cpu.get_capabilities().get("avx512_bf16", False)
    return torch.bfloat16 if native else torch.float32


@contextmanager
def full_precision() -> Iterator[None]:
    """Compute in true float32. A GPU's default for convolutions, TF32, keeps only 10 bits of each input."""
    backends = (torch.backends.cudnn.conv, torch.backends.cuda.matmul)  # type: ignore[attr-defined]
    before = [backend.fp32_precision for backend in backends]
    for backend in backends:
        backend.fp32_precision = "ieee"
    try:
        yield
    finally:
        for backend, precision in zip(backends, before, strict=True):
            backend.fp32_precision = precision


def dedicate_process(threads: int) -> None:
    """Set up a process that synmorph owns. Never call this in a user's own."""
    torch.set_num_threads(threads)
    cv2.setNumThreads(threads)
    if platform.libc_ver()[0] == "glibc":
        # glibc gives large blocks back at once, and faulting them in again costs more than a render's arithmetic.
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_MAX, 0)
        libc.mallopt(_M_TRIM_THRESHOLD, -1)


def dedicate_gpu(memory_share: float) -> None:
    """Set up a worker's GPU so that a task's result does not depend on what other workers do on it."""
    torch.backends.cudnn.deterministic = True
    if memory_share < 1:
        context_share = CUDA_CONTEXT_BYTES / torch.cuda.get_device_properties(0).total_memory
        torch.cuda.set_per_process_memory_fraction(max(memory_share - context_share, memory_share / 2))


def in_batches(
    work: Callable[[Sequence[T]], Sequence[R]], items: Sequence[T], device: str, cpu_size: int = 1, gpu_size: int = 16
) -> list[R]:
    """Return the results of `work` on all the items, in batches that are halved whenever the GPU's memory runs out.

    The default sizes suit 1024 px images, on which a CPU is fastest one at a time.
    """
    size, results = min(cpu_size if device == "cpu" else gpu_size, len(items)), list[R]()
    while len(results) < len(items):
        try:
            results.extend(work(items[len(results) : len(results) + size]))
        except torch.OutOfMemoryError as error:
            if size == 1:
                raise SynmorphError(
                    "One image does not fit in the GPU's memory, or in this worker's share of it. "
                    "`--gpus-per-worker 1` gives each worker a whole GPU."
                ) from error
            size = (size + 1) // 2
    return results
