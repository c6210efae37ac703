"""A pool of workers that follows the cluster's size, and gives a lost worker's task to another."""

import time
import uuid
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self, TypeVar

from synmorph.actors.launcher import cluster_address, ray_session
from synmorph.actors.resources import Resources
from synmorph.errors import SynmorphError
from synmorph.io.folder import PARTIAL, Folder
from synmorph.runtime.executor import Resource
from synmorph.runtime.progress import say

if TYPE_CHECKING:
    from synmorph.actors.worker import MarkerFile

R = TypeVar("R")

MAX_LOSSES = 5  # of workers, on one task or in a row while starting
IDLE_S = 20  # after which a cluster gets an unused worker back
WORKER_BYTES = 2 << 30


@dataclass
class _Task:
    job: Callable[..., Any]
    arguments: tuple[Any, ...]
    place: int
    results: deque[tuple[int, Any]]
    losses: int = 0


class Pool(ExitStack):
    """A context manager. Ray starts with the first task, so a job with nothing left to do never waits for it."""

    def __init__(self, resources: Resources | None = None, markers: Sequence["MarkerFile"] = ()) -> None:
        super().__init__()
        self.resources = resources or Resources()
        self.markers = list(markers)
        self.elastic = bool(cluster_address(self.resources.address))
        self._connected = False
        self._waiting = deque[_Task]()
        self._starting: dict[Any, Any] = {}  # the reference that says it is ready -> worker
        self._idle: list[tuple[Any, float]] = []  # worker, since when
        self._busy: dict[Any, tuple[Any, _Task]] = {}
        self._failed_starts = 0

    @classmethod
    def writing_to(cls, folder: Folder, resources: Resources | None) -> Self:
        """No worker gets a task before it has read back a file that is written to `folder` here."""
        folder.write(marker := f"{PARTIAL}/marker", nonce := uuid.uuid4().bytes)
        return cls(resources, [(folder, marker, nonce)])

    def connect(self) -> None:
        if self._connected:
            return
        self.enter_context(ray_session(self.resources.address, cpus=self.resources.workers))
        self.callback(self._dismiss)
        self._connected = True
        import ray

        from synmorph.actors.worker import check_shared

        gpus = ray.cluster_resources().get("GPU", 0)
        self.gpus_per_worker = (
            min(gpus, 1) if self.resources.gpus_per_worker is None else self.resources.gpus_per_worker
        )
        if self.gpus_per_worker and not gpus and not self.elastic:
            raise SynmorphError("Workers were asked to take a GPU, but this machine has none.")
        if self.elastic:
            self.on_every_node(check_shared, self.markers)

    def on_every_node(self, function: Callable[..., R], *arguments: Any) -> list[R]:
        self.connect()
        import ray
        from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

        places = [NodeAffinitySchedulingStrategy(node["NodeID"], soft=True) for node in ray.nodes() if node["Alive"]]
        task = ray.remote(function)
        with unwrapped_errors():
            return ray.get([task.options(num_cpus=0, scheduling_strategy=at).remote(*arguments) for at in places])

    def call(self, job: Callable[..., R], *arguments: Any) -> R:
        [(_, result)] = self.map(job, [arguments])
        return result

    def map(
        self, job: Callable[..., R], tasks: Iterable[tuple[Any, ...]], resource: Resource = Resource.GPU_SHARE
    ) -> Iterator[tuple[int, R]]:
        """Queue `job(toolkit, *task)` for each task now. The iterator gives each place and result as it finishes.

        Waiting on any iterator works through the whole queue in order, so no worker idles between two maps.
        A task may run twice, so it must give the same result each time.
        """
        results = deque[tuple[int, R]]()
        queued = [_Task(job, arguments, place, results) for place, arguments in enumerate(tasks)]
        self._waiting.extend(queued)
        return (self._next(results) for _ in range(len(queued)))

    def _next(self, results: deque[R]) -> R:
        self.connect()
        import ray

        stalled_since: float | None = time.monotonic()
        while True:
            while self._waiting and self._idle:
                worker, task = self._idle.pop()[0], self._waiting.popleft()
                self._busy[worker.run.remote(task.job, task.arguments)] = worker, task
            if results:
                return results.popleft()
            self._resize()
            if stalled_since and not self._busy and time.monotonic() - stalled_since > 30:
                say("Waiting for the cluster to provide a worker.")
                stalled_since = None
            for reference in ray.wait([*self._busy, *self._starting], timeout=2)[0]:
                self._collect(reference)

    def _collect(self, reference: Any) -> None:
        import ray

        worker, task = self._busy.pop(reference, None) or (self._starting.pop(reference), None)
        try:
            with unwrapped_errors():
                result = ray.get(reference)
        except ray.exceptions.RayError as error:
            ray.kill(worker)
            if isinstance(error, ray.exceptions.RayTaskError):
                raise
            self._note_loss(task, error)
            self._waiting.extendleft([task] if task else [])
            return
        self._idle.append((worker, time.monotonic()))
        self._failed_starts = 0
        if task:
            task.results.append((task.place, result))

    def _note_loss(self, task: _Task | None, error: Exception) -> None:
        if task:
            task.losses += 1
        else:
            self._failed_starts += 1
        if (task.losses if task else self._failed_starts) >= MAX_LOSSES:
            raise SynmorphError(
                f"Workers died {MAX_LOSSES} times in a row. If memory ran out, use fewer workers. Ray says: {error}"
            )
        say("A worker was lost. Another takes over its task.")

    def _resize(self) -> None:
        import ray

        from synmorph.actors.worker import Worker

        while self.elastic and self._idle and time.monotonic() - self._idle[0][1] > IDLE_S:
            ray.kill(self._idle.pop(0)[0])
        working = len(self._busy) + len(self._idle)
        for _ in range(min(self.capacity(working) - working, len(self._waiting)) - len(self._starting)):
            worker: Any = ray.remote(Worker).options(num_cpus=1, num_gpus=self.gpus_per_worker).remote()
            self._starting[worker.start.remote(self.markers)] = worker

    def capacity(self, working: int = 0) -> int:
        """How many workers to ask for, when so many are at work."""
        import ray

        if self.resources.workers:
            return self.resources.workers
        have = ray.cluster_resources()
        room = min(have.get("CPU", 0), have.get("memory", 0) / WORKER_BYTES)
        if self.gpus_per_worker:
            room = min(room, have.get("GPU", 0) / self.gpus_per_worker)
        # A worker that cannot be placed is what tells an autoscaler to add a node.
        return max(int(room), working + max(working // 2, 1) if self.elastic else 1)

    def _dismiss(self) -> None:
        import ray

        for worker in [*self._starting.values(), *(entry[0] for entry in [*self._idle, *self._busy.values()])]:
            ray.kill(worker)


@contextmanager
def unwrapped_errors() -> Iterator[None]:
    """A remote error that is meant for the user, without Ray's traceback around it."""
    import ray

    try:
        yield
    except ray.exceptions.RayTaskError as error:
        if isinstance(error.cause, SynmorphError | OSError):
            raise error.cause from None
        raise
