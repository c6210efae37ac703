"""Decide what each kind of worker takes from Ray, and how many of each kind the cluster has room for."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from synmorph.runtime.executor import Node

WORKER_BYTES = 2 << 30
GPU_SHARE_BYTES = 5 << 29  # a CUDA context, the models, and a few 1024 px images in StyleGAN2; an estimate
GPU_RESOLUTION = 10_000  # Ray counts in ten-thousandths


@dataclass(frozen=True)
class Gpu:
    """A GPU that torch can use."""

    memory_bytes: int
    machine_cores: int
    """All the cores of its machine, however few of them Ray was given."""


@dataclass(frozen=True)
class Claim:
    """What one worker takes besides its core."""

    gpus: float = 0
    gpu_memory: float = 0
    """The share of its GPU's memory that it may use."""

    @classmethod
    def of(cls, gpus: float) -> "Claim":
        return cls(gpus, gpus)

    @classmethod
    def sharing(cls, gpu: Gpu, node: Node) -> "Claim":
        """Divide a node's GPUs among its cores, as far as their memory allows."""

        def share(cores: float) -> float:
            workers = max(min(math.ceil(cores / node.gpus), gpu.memory_bytes // GPU_SHARE_BYTES), 1)
            return GPU_RESOLUTION // workers / GPU_RESOLUTION

        # Memory decides when a batch is halved, and so the last bits of its results. It must not follow --workers.
        return cls(share(node.cores), share(max(node.cores, gpu.machine_cores)))


@dataclass
class Room:
    """How many more workers fit. Taking from it in order of priority divides a cluster among the kinds of worker."""

    workers: float
    gpus: float
    cpu_cores: int
    """On nodes without a GPU."""
    shared_cores: int
    """On GPU nodes that take any worker."""
    reserved_cores: int
    """On GPU nodes that take only GPU workers."""

    @classmethod
    def of(cls, nodes: Sequence[Node], workers: int | None) -> "Room":
        """Unless the user chose the number of `workers`, each needs its part of a node's memory too."""

        def cores(has_gpu: bool, reserved: bool = False) -> int:
            return sum(
                int(node.cores if workers else min(node.cores, max(node.memory_bytes // WORKER_BYTES, 1)))
                for node in nodes
                if (node.gpus > 0, node.gpu_work_only) == (has_gpu, reserved)
            )

        gpus = sum(node.gpus for node in nodes if node.cores >= 1)
        return cls(workers or math.inf, gpus, cores(False), cores(True), cores(True, reserved=True))

    def take(self, claim: Claim, wanted: float) -> int:
        """Take room for up to `wanted` workers, and return how many fit."""
        wanted = max(min(wanted, self.workers), 0)
        if claim.gpus:
            for_each_gpu = GPU_RESOLUTION // max(round(claim.gpus * GPU_RESOLUTION), 1)
            fitting = math.floor(self.gpus * for_each_gpu + 1e-6)
            taken = int(min(wanted, fitting, self.reserved_cores + self.shared_cores))
            self.gpus -= taken / for_each_gpu
            self.shared_cores -= max(taken - self.reserved_cores, 0)
            self.reserved_cores = max(self.reserved_cores - taken, 0)
        else:
            taken = int(min(wanted, self.cpu_cores + self.shared_cores))
            self.shared_cores -= max(taken - self.cpu_cores, 0)
            self.cpu_cores = max(self.cpu_cores - taken, 0)
        self.workers -= taken
        return taken
