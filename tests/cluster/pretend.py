"""Pretend GPUs on a real Ray. Ray books them as if they were real, and the tasks only report what they were given."""

import os
import sys
import time
from pathlib import Path
from typing import NamedTuple

import ray

from synmorph.actors import cluster, pool
from synmorph.actors.placement import Gpu

ray.cloudpickle.register_pickle_by_value(sys.modules[__name__])  # workers need not find the tests


class Placement(NamedTuple):
    device: str
    gpus: float
    process: int
    node_type: str | None


def pretend_gpus_work(patch, memory_gib=80):
    """Workers then load no torch, so give the pool `toolkit=str`: each job gets its device's name."""
    patch.setattr(cluster, "inspect_gpu", lambda: Gpu(memory_gib << 30, 1))
    patch.setattr(pool, "take_device", lambda claim: "cuda" if claim.gpus else "cpu")


def placement(device):
    context = ray.get_runtime_context()
    gpus = context.get_assigned_resources().get("GPU", 0)
    return Placement(device, gpus, os.getpid(), os.environ.get("RAY_NODE_TYPE_NAME"))


def meet(device, folder, company):
    """End only when so many workers have been here, which proves that they ran at once."""
    Path(folder).mkdir(exist_ok=True)
    Path(folder, str(os.getpid())).touch()
    deadline = time.monotonic() + 300
    while len(list(Path(folder).iterdir())) < company:
        assert time.monotonic() < deadline, "the other workers never came"
        time.sleep(0.05)
    return placement(device)
