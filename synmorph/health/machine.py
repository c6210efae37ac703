"""What one node of a cluster has."""

import platform
from dataclasses import dataclass

import numpy as np

from synmorph.datasets.info import versions
from synmorph.health.check import Check


@dataclass(frozen=True)
class Machine:
    host: str
    versions: dict[str, str]
    gpus: list[str]
    """The ones that torch can use."""
    faiss: Check


def inspect_machine() -> Machine:
    import torch

    gpus = [torch.cuda.get_device_name(index) for index in range(torch.cuda.device_count())]
    return Machine(platform.node(), versions() | {"python": platform.python_version()}, gpus, check_faiss(bool(gpus)))


def check_faiss(has_gpu: bool) -> Check:
    """The registry's index, which is on the GPU where FAISS has one, against NumPy on the CPU."""
    import faiss

    from synmorph.identities.registry import SLACK, exact_index
    from synmorph.recognition.protocol import unit

    stored, queries = np.split(unit(np.random.default_rng(0).standard_normal((4200, 512), np.float32)), [4000])
    index = exact_index(512)
    index.add(stored)
    error = np.abs(index.search(queries, 1)[0][:, 0] - (queries @ stored.T).max(axis=1)).max()
    detail = f"on the {'GPU' if faiss.get_num_gpus() else 'CPU'}, within {error:.0e} of NumPy"
    if has_gpu and not faiss.get_num_gpus():
        detail += "; `make setup GPU=1` installs the GPU build, which only very large registries need"
    return Check.that(error < SLACK / 2, "FAISS", detail)
