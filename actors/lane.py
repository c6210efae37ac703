"""A lane: the workers that have one claim on the hardware, and the tasks that wait for them."""

import time
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

from synmorph.actors.placement import Claim
from synmorph.runtime.executor import Resource


@dataclass(eq=False)
class MapCall:
    """One call of `Pool.map`."""

    job: Callable[..., Any]
    resource: Resource
    tasks: Iterator[tuple[int, tuple[Any, ...]]]
    results: deque[tuple[int, Any]] = field(default_factory=deque)
    unfinished: int = 0
    """Of the tasks that have been taken."""
    exhausted: bool = False


@dataclass(slots=True)
class Task:
    call: MapCall
    place: int
    arguments: tuple[Any, ...]
    losses: int = 0


class Lane:
    def __init__(self, claim: Claim) -> None:
        self.claim = claim
        self.calls = deque[MapCall]()
        self.waiting = deque[Task]()
        self.starting: dict[Any, Any] = {}  # the reference that says a worker is ready -> that worker
        self.idle = deque[tuple[Any, float]]()  # a worker and since when, the longest idle first
        self.busy: dict[Any, tuple[Any, Task]] = {}  # a result's reference -> its worker and task
        self.needed_since = 0.0
        """When the present run of tasks began. Of two lanes that want a GPU, the earlier gets it."""
        self.overasked_since: float | None = None
        """Since when more workers have been starting than tasks waiting."""

    @property
    def demand(self) -> int:
        return len(self.waiting) + len(self.busy)

    @property
    def working(self) -> int:
        return len(self.idle) + len(self.busy)

    @property
    def size(self) -> int:
        return self.working + len(self.starting)

    def add(self, call: MapCall) -> None:
        if not self.demand and not self.calls:
            self.needed_since = time.monotonic()
        self.calls.append(call)

    def look_ahead(self, workers: int) -> None:
        """Take tasks from the callers' iterables until there is one for each of so many workers, and one waiting."""
        while self.calls and (self.demand < workers or not self.waiting):
            call = self.calls.popleft()  # out of the queue meanwhile, since its iterable may wait on the pool
            call.exhausted = True  # and so it stays if the iterable raises
            if taken := next(call.tasks, None):
                call.exhausted = False
                call.unfinished += 1
                self.calls.appendleft(call)
                self.waiting.append(Task(call, *taken))

    def dispatch(self) -> None:
        while self.waiting and self.idle:
            worker, task = self.idle.pop()[0], self.waiting.popleft()
            self.busy[worker.run.remote(task.call.job, task.arguments)] = worker, task

    def shrink_to(self, size: int) -> None:
        """End workers that have no task, the least useful first."""
        self.cancel_starts(self.size - size)
        while self.idle and self.size > size:
            _end(self.idle.popleft()[0])

    def cancel_starts(self, count: int) -> None:
        for _ in range(min(count, len(self.starting))):
            _end(self.starting.popitem()[1])

    def release_spare(self, idle_s: float, overasked_s: float) -> None:
        """End the workers that have been idle for `idle_s`, and the starts that no task has needed for a while."""
        now = time.monotonic()
        while self.idle and not self.waiting and now - self.idle[0][1] > idle_s:
            _end(self.idle.popleft()[0])
        spare = len(self.starting) - len(self.waiting)
        self.overasked_since = (self.overasked_since or now) if spare > 0 else None
        if self.overasked_since and now - self.overasked_since > overasked_s:
            self.cancel_starts(spare)

    def end(self) -> None:
        self.shrink_to(0)
        while self.busy:
            _end(self.busy.popitem()[1][0])


def _end(worker: Any) -> None:
    import ray

    ray.kill(worker)
