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
    """The names of those that torch can use."""
    gpu_problem: str | None
    """Why torch can use none."""
    faiss: Check


def inspect_machine() -> Machine:
    import torch

    from synmorph.runtime.devices import cuda_problem

    problem = cuda_problem()
    gpus = [] if problem else [torch.cuda.get_device_name(index) for index in range(torch.cuda.device_count())]
    return Machine(platform.node(), versions() | {"python": platform.python_version()}, gpus, problem, check_faiss())


def check_faiss() -> Check:
    """Compare the nearest neighbours that the registry's index finds with NumPy's."""
    from synmorph.identities.registry import SLACK, exact_index
    from synmorph.recognition.protocol import unit

    stored, queries = np.split(unit(np.random.default_rng(0).standard_normal((4200, 512), np.float32)), [4000])
    index = exact_index(512)
    index.add(stored)
    error = np.abs(index.search(queries, 1)[0][:, 0] - (queries @ stored.T).max(axis=1)).max()
    return Check.that(error < SLACK / 2, "FAISS", f"its similarities are within {error:.0e} of NumPy's")
