"""Score on this machine's cores, without Ray."""

import os
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor, as_completed
from dataclasses import dataclass
from typing import Any, TypeVar

import loky
import psutil

from synmorph.errors import SynmorphError
from synmorph.runtime.executor import Resource
from synmorph.toolkit import shared_toolkit

TRIALS_PER_WORKER = 32  # fewer are scored sooner than another process starts
WORKER_BYTES = 1 << 30
WORKERS_ON_A_GPU = 8  # each takes some of its memory
ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")

R = TypeVar("R")


@dataclass(frozen=True)
class LocalProcesses:
    """It maps as an `Executor` does, on processes that it starts each time. One worker means this process."""

    workers: int
    device: str | None = None

    def map(
        self, job: Callable[..., R], tasks: Iterable[tuple[Any, ...]], resource: Resource = Resource.GPU_SHARE
    ) -> Iterator[tuple[int, R]]:
        if self.workers == 1:
            yield from enumerate(_run(self.device, job, task) for task in tasks)
            return
        # Unlike `multiprocessing`, loky does not run the caller's script again in each worker.
        pool = loky.ProcessPoolExecutor(self.workers, initializer=_start, initargs=(os.getpid(),), env=ONE_THREAD)
        try:
            places = {pool.submit(_run, self.device, job, task): place for place, task in enumerate(tasks)}
            for future in as_completed(places):
                yield places.pop(future), future.result()
        except BrokenExecutor as error:
            raise SynmorphError(
                "A worker process died. If memory ran out, run the command again with fewer --workers."
            ) from error
        finally:
            pool.shutdown(kill_workers=True)


def useful_workers(trials: int, device: str | None) -> int:
    """Return how many processes are worth starting for so many trials, given the cores and the free memory."""
    if trials < 2 * TRIALS_PER_WORKER:
        return 1
    workers = min(loky.cpu_count(), trials // TRIALS_PER_WORKER, psutil.virtual_memory().available // WORKER_BYTES)
    if workers > WORKERS_ON_A_GPU:
        from synmorph.runtime.devices import choose_device  # it imports torch

        workers = workers if choose_device(device) == "cpu" else WORKERS_ON_A_GPU
    return max(workers, 1)


def _start(parent: int) -> None:
    threading.Thread(target=_exit_after, args=(parent,), daemon=True).start()
    from synmorph.runtime.devices import dedicate_process

    dedicate_process(threads=1)


def _exit_after(parent: int) -> None:
    """A command that is killed cannot stop its workers, so they watch for its end."""
    while os.getppid() == parent:
        time.sleep(0.5)
    os._exit(1)


def _run(device: str | None, job: Callable[..., R], arguments: tuple[Any, ...]) -> R:
    from synmorph.runtime.devices import choose_device

    return job(shared_toolkit(choose_device(device)), *arguments)
