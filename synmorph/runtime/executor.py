"""How the core hands work to workers. `actors.pool.Pool` does it on Ray, and a test can do it in its own process."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from enum import StrEnum
from typing import Any, Protocol, TypeVar

R = TypeVar("R")


class Resource(StrEnum):
    """What one task needs besides a core. Where no GPU can be used, every task runs on the core alone."""

    CORE = "core"
    """Nothing more: it runs no network."""
    GPU_SHARE = "gpu share"
    """It runs networks forwards, between work on the processor, so several such tasks share a GPU."""
    GPU = "gpu"
    """It takes gradients through large networks, and so needs a GPU's memory for itself."""


class Executor(Protocol):
    def map(
        self, job: Callable[..., R], tasks: Iterable[tuple[Any, ...]], resource: Resource = Resource.GPU_SHARE
    ) -> Iterator[tuple[int, R]]:
        """Queue `job(toolkit, *task)` for each task. The iterator gives each task's place and result as it finishes.

        Tasks are taken from `tasks` only as workers come free. Waiting on any iterator works through the whole queue,
        so no worker idles between two maps, and `map` may be called again while an earlier one is under way. A task
        may run twice, so it must give the same result each time.
        """

    def actor(self, kind: Callable[..., R], *arguments: Any) -> R:
        """Return a stand-in for `kind(*arguments)`, which lives in a process of its own beside the driver.

        Its methods block. If the process dies, the object is built again and the call is repeated.
        """


def call(executor: Executor, job: Callable[..., R], *arguments: Any, resource: Resource = Resource.GPU_SHARE) -> R:
    """Run one task, and wait for its result."""
    [(_, result)] = executor.map(job, [arguments], resource)
    return result


@dataclass(frozen=True)
class Node:
    """One machine of a cluster, with the resources that it offers to workers."""

    id: str
    cores: float
    memory_bytes: float
    gpus: float
    gpu_work_only: bool = False
    """Whether its label keeps away the tasks that need no GPU."""
