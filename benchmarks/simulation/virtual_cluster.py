"""An executor with any number of workers and a clock of its own, so that a small machine can stand for a cluster."""

import heapq
import itertools
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from benchmarks.simulation.stand_ins import StandInToolkit
from synmorph.runtime.executor import Resource

DISPATCH_S = 0.002
"""What the pool and Ray cost the driver for each task. The `scale` simulation measures about this much."""


@dataclass
class Call:
    job: Callable[..., Any]
    tasks: Iterator[tuple[int, tuple[Any, ...]]]
    results: deque[tuple[int, Any]] = field(default_factory=deque)
    running: int = 0
    exhausted: bool = False


class VirtualCluster:
    """Each task runs in this process, and occupies a worker for as long as the stand-in says that it would take.

    As in the real pool, tasks are taken in order and only while the driver waits. The processor time that the driver
    and the registry really spend between two waits passes on the clock, and workers that finish meanwhile stay idle.
    """

    def __init__(self, workers: int, counts_driver_time: bool = True) -> None:
        self.workers, self.now, self.busy_seconds = workers, 0.0, 0.0
        self.toolkit = StandInToolkit()
        self._read_driver_time = time.thread_time if counts_driver_time else float
        self._calls, self._order = deque[Call](), itertools.count()
        self._running: list[tuple[float, int, Call, tuple[int, Any]]] = []
        self._resumed_at = self._read_driver_time()

    @property
    def utilisation(self) -> float:
        return self.busy_seconds / (self.workers * self.now)

    def map(
        self, job: Callable[..., Any], tasks: Iterable[tuple[Any, ...]], resource: Resource = Resource.GPU_SHARE
    ) -> Iterator[tuple[int, Any]]:
        self._calls.append(call := Call(job, enumerate(tasks)))
        return self._results(call)

    def actor(self, kind: Callable[..., Any], *arguments: Any) -> Any:
        return kind(*arguments)

    def _results(self, call: Call) -> Iterator[tuple[int, Any]]:
        while True:
            self.now += self._read_driver_time() - self._resumed_at
            while self._running and self._running[0][0] <= self.now:
                _, _, finished, result = heapq.heappop(self._running)
                finished.running -= 1
                finished.results.append(result)
            self._dispatch()
            self._resumed_at = self._read_driver_time()
            if call.results:
                yield call.results.popleft()
            elif call.exhausted and not call.running:
                return
            else:
                self.now = max(self.now, self._running[0][0])

    def _dispatch(self) -> None:
        while self._calls and len(self._running) < self.workers:
            call = self._calls[0]
            if not (taken := next(call.tasks, None)):
                self._calls.popleft().exhausted = True
                continue
            before, result = self.toolkit.seconds, call.job(self.toolkit, *taken[1])
            seconds = self.toolkit.seconds - before
            self.now, self.busy_seconds, call.running = (
                self.now + DISPATCH_S,
                self.busy_seconds + seconds,
                call.running + 1,
            )
            heapq.heappush(self._running, (self.now + seconds, next(self._order), call, (taken[0], result)))
