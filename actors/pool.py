"""A pool of workers that follows the cluster's size, and gives a lost worker's task to another.

Each task gets what it declared. Where a GPU can be used there is a lane of workers for each `Resource`, and the lanes
divide the cores and GPUs between them. Elsewhere one lane serves every task.
"""

import math
import threading
import time
import uuid
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from copy import copy
from functools import cached_property, partial
from itertools import chain
from typing import Any, Self, TypeVar, cast

from synmorph.actors import cluster
from synmorph.actors.cluster import GPU_WORK_LABEL, Marker, MarkerCheck, unwrapped_errors
from synmorph.actors.helper import Helper, end_helper
from synmorph.actors.lane import Lane, MapCall, Task
from synmorph.actors.launcher import cluster_address, ray_session
from synmorph.actors.placement import Claim, Room
from synmorph.actors.resources import Resources
from synmorph.actors.worker import Worker, take_device
from synmorph.errors import SynmorphError
from synmorph.io.folder import PARTIAL, Folder
from synmorph.runtime.executor import Node, Resource, call
from synmorph.runtime.progress import say
from synmorph.toolkit import Toolkit

R = TypeVar("R")

MAX_LOSSES = 5  # of workers, on one task or in a row while starting
IDLE_S = 20  # after which a cluster gets an unused worker back
HANDOVER_S = 3  # the same, for a worker that is yet to start, holds a GPU for no task, or keeps another lane waiting
TICK_S = 1  # between looks at the nodes and at idle workers
SWEEP_S = 0.01  # between looks for finished tasks, while the caller works through earlier results
GATHER_S = 2e-5  # between those looks while it waits, for each worker
GROWTH = 2  # while tasks wait, a joined cluster is asked for this many times the workers that it has given


class Pool(ExitStack):
    """A context manager, for one thread. Ray starts with the first task, so a job with nothing to do never waits.

    Each worker calls `toolkit(device)` once, and passes the result to every job that it runs.
    """

    def __init__(
        self,
        resources: Resources | None = None,
        markers: Sequence[Marker] = (),
        toolkit: Callable[[str], Any] = Toolkit,
    ) -> None:
        super().__init__()
        self.resources = resources or Resources()
        self.elastic = bool(cluster_address(self.resources.address))
        self._toolkit = toolkit
        self._markers = MarkerCheck(markers)
        self._connected = False
        self._new_calls = deque[MapCall]()
        self._lanes: dict[Claim, Lane] = {}
        self._whole_room = Room.of([], None)
        self._nodes_read_at = self._swept_at = -math.inf
        self._failed_starts = 0
        self._in_use = threading.RLock()

    @classmethod
    def writing_to(cls, folder: Folder, resources: Resources | None) -> Self:
        """Return a pool in which no worker gets a task before it has read back a file that is written here."""
        folder.write(marker := f"{PARTIAL}/marker", uuid.uuid4().bytes)
        return cls(resources, [Marker(folder, marker)])

    @classmethod
    def reading_from(cls, folders: Iterable[Folder], name: str, resources: Resources | None) -> Self:
        """Return a pool whose workers must see what the driver sees in each folder's file `name`, which may change."""
        return cls(resources, [Marker(folder, name) for folder in folders])

    def connect(self) -> None:
        if self._connected:
            return
        self.enter_context(ray_session(self.resources.address, cpus=self.resources.workers))
        self._connected, over = True, threading.Event()
        janitor = threading.Thread(target=self._release_while_away, args=[over], daemon=True)
        janitor.start()
        self.callback(self._end_workers)
        self.callback(janitor.join)
        self.callback(over.set)
        if self.elastic and self._markers.markers:
            self._markers.require_on_every_node()

    def map(
        self, job: Callable[..., R], tasks: Iterable[tuple[Any, ...]], resource: Resource = Resource.GPU_SHARE
    ) -> Iterator[tuple[int, R]]:
        """Queue `job(toolkit, *task)` for each task, as `runtime.executor.Executor.map` describes."""
        self._new_calls.append(queued := MapCall(job, resource, enumerate(tasks)))
        return self._results(queued)

    def call(self, job: Callable[..., R], *arguments: Any, resource: Resource = Resource.GPU_SHARE) -> R:
        return call(self, job, *arguments, resource=resource)

    def actor(self, kind: Callable[..., R], *arguments: Any) -> R:
        """Build `kind(*arguments)` in a process of its own on the driver's node, with no GPU. See `Helper`."""
        self.connect()
        helper = Helper(kind, arguments)
        self.callback(end_helper, helper)
        return cast(R, helper)

    def device(self, resource: Resource) -> str:
        """Return where tasks that need `resource` run. All that run on the CPU share one set of workers."""
        return "cuda" if self._claim(resource).gpus else "cpu"

    def capacity(self, resource: Resource = Resource.GPU_SHARE) -> int:
        """Return how many tasks that need `resource` could run at once on the present nodes, or up to `--workers`."""
        claim = self._claim(resource)
        if self.elastic and self.resources.workers:
            return self.resources.workers
        return max(Room.of(cluster.live_nodes(), self.resources.workers).take(claim, math.inf), 1)

    def on_every_node(self, function: Callable[..., R], *arguments: Any) -> list[tuple[Node, R]]:
        self.connect()
        return cluster.on_nodes(cluster.live_nodes(), function, *arguments)

    def require_shared(self, folder: Folder, name: str) -> None:
        """Raise an error that names the first node on which the file `name` is not what it is here."""
        self.connect()
        MarkerCheck([Marker(folder, name)]).require_on_every_node()

    def _claim(self, resource: Resource) -> Claim:
        self.connect()
        return Claim() if resource == Resource.CORE else self._gpu_claims.get(resource, Claim())

    @cached_property
    def _gpu_claims(self) -> dict[Resource, Claim]:
        """These are decided once, and only when a task needs them, since asking may bring up a GPU node."""
        asked = self.resources.gpus_per_worker
        if asked == 0 or not (gpu := cluster.find_gpu(joined=self.elastic, required=bool(asked))):
            return {}
        if asked:
            return dict.fromkeys([Resource.GPU_SHARE, Resource.GPU], Claim.of(asked))
        self._nodes_read_at = -math.inf
        shares = [Claim.sharing(gpu, node) for node in cluster.live_nodes() if node.gpus and node.cores >= 1]
        share = max(shares, key=lambda claim: claim.gpus, default=Claim.of(1))
        return {Resource.GPU_SHARE: share, Resource.GPU: Claim.of(1)}

    def _results(self, queued: MapCall) -> Iterator[tuple[int, Any]]:
        while self._await_result(queued):
            yield queued.results.popleft()

    def _await_result(self, queued: MapCall) -> bool:
        """Keep all lanes at work until `queued` has a result. Return False if it will have no more."""
        announce_at: float | None = time.monotonic() + cluster.ANNOUNCE_WAIT_S
        with self._in_use:
            # A caller that is slower than the workers holds them back here, so that results do not pile up.
            running = sum(len(lane.busy) for lane in self._lanes.values())
            if 0 < len(queued.results) <= running and time.monotonic() - self._swept_at > SWEEP_S:
                self._collect(timeout=0)
            while True:
                self._schedule()
                if queued.results or (queued.exhausted and not queued.unfinished):
                    return bool(queued.results)
                if announce_at and time.monotonic() > announce_at and not any(n.busy for n in self._lanes.values()):
                    say("Waiting for the cluster to provide a worker.")
                    announce_at = None
                self._collect(timeout=TICK_S)

    def _schedule(self) -> None:
        while self._new_calls:
            self._assign_lane(self._new_calls.popleft())
        if not self._lanes:
            return
        if time.monotonic() - self._nodes_read_at > TICK_S:
            self._whole_room = Room.of(cluster.live_nodes(), self.resources.workers)
            self._nodes_read_at = time.monotonic()
        for lane in list(self._lanes.values()):
            lane.look_ahead(max(copy(self._whole_room).take(lane.claim, math.inf), self._growth(lane)))
        self._resize()
        for lane in self._lanes.values():
            lane.dispatch()
        self._release_spare()

    def _assign_lane(self, queued: MapCall) -> None:
        """A call without tasks gets no lane, so it neither starts Ray nor asks for a GPU."""
        queued.exhausted = True
        if first := next(queued.tasks, None):
            claim = self._claim(queued.resource)
            queued.tasks, queued.exhausted = chain([first], queued.tasks), False
            self._lanes.setdefault(claim, Lane(claim)).add(queued)

    def _growth(self, lane: Lane) -> int:
        """Return how many workers to ask for whatever the room: one that Ray cannot place makes it add a node."""
        if not self.elastic:
            return 0 if any(other.size for other in self._lanes.values()) else 1
        if self.resources.workers:
            return math.ceil(self.resources.workers / max(sum(bool(n.demand) for n in self._lanes.values()), 1))
        return max(GROWTH * lane.working, 1)

    def _resize(self) -> None:
        # GPU lanes choose first, since the CPU lane can use any core that they leave.
        lanes = sorted(self._lanes.values(), key=lambda lane: (not lane.claim.gpus, lane.needed_since))
        room = copy(self._whole_room)
        due = {lane: room.take(lane.claim, lane.demand) for lane in lanes}
        short = {lane for lane in lanes if lane.working < due[lane]}
        for lane in lanes:
            allowed = due[lane]
            if short - {lane}:
                lane.shrink_to(allowed + room.take(lane.claim, lane.size - allowed))
            else:
                beyond = int(max(min(min(self._growth(lane), lane.demand) - allowed, room.workers), 0))
                room.workers -= beyond
                allowed += beyond
            for _ in range(allowed - lane.size):
                self._start_worker(lane)

    def _start_worker(self, lane: Lane) -> None:
        labels = None if lane.claim.gpus else {GPU_WORK_LABEL: "!true"}
        worker = self._worker_class.options(num_cpus=1, num_gpus=lane.claim.gpus, label_selector=labels).remote()
        ready = worker.start.remote(partial(take_device, lane.claim), self._toolkit, self._markers.markers)
        lane.starting[ready] = worker

    @cached_property
    def _worker_class(self) -> Any:
        import ray

        return ray.remote(Worker)

    def _collect(self, timeout: float) -> None:
        """Take in everything that has finished, after waiting up to `timeout` for the first."""
        import ray

        lanes = {reference: lane for lane in self._lanes.values() for reference in chain(lane.busy, lane.starting)}
        references = list(lanes)
        if not references:
            time.sleep(timeout)
            return
        if timeout:  # a sweep costs the driver in proportion to the workers, so with many it lets results gather
            time.sleep(max(self._swept_at + GATHER_S * len(references) - time.monotonic(), 0))
        finished = ray.wait(references, num_returns=len(references), timeout=0)[0]
        if timeout and not finished:
            finished = ray.wait(references, timeout=timeout)[0]
        self._swept_at = time.monotonic()
        for reference in finished:
            self._receive(lanes[reference], reference)

    def _receive(self, lane: Lane, reference: Any) -> None:
        import ray

        worker, task = lane.busy.pop(reference, None) or (lane.starting.pop(reference), None)
        try:
            with unwrapped_errors():
                result = ray.get(reference)
                if not task:
                    self._markers.require_same(result, lambda: ray.get(worker.view.remote(self._markers.markers)))
        except Exception as error:
            ray.kill(worker)
            if isinstance(error, ray.exceptions.RayError) and not isinstance(error, ray.exceptions.RayTaskError):
                self._note_loss(lane, task, error)
                return
            if task:
                task.call.unfinished -= 1
            raise
        lane.idle.append((worker, time.monotonic()))
        self._failed_starts = 0
        if task:
            task.call.unfinished -= 1
            task.call.results.append((task.place, result))

    def _note_loss(self, lane: Lane, task: Task | None, error: Exception) -> None:
        if task:
            task.losses += 1
            lane.waiting.appendleft(task)
        else:
            self._failed_starts += 1
        if (task.losses if task else self._failed_starts) >= MAX_LOSSES:
            raise SynmorphError(
                f"Workers died {MAX_LOSSES} times in a row. If memory ran out, use fewer workers. Ray says: {error}"
            )
        say("A worker was lost. Another takes over its task.")

    def _release_spare(self) -> None:
        """Give back what no task needs. A machine's own CPU workers stay, since nothing else could use their cores."""
        for lane in self._lanes.values():
            wanted = lane.claim.gpus or any(other.starting for other in self._lanes.values() if other is not lane)
            idle_s = HANDOVER_S if wanted and not lane.demand else IDLE_S if self.elastic else math.inf
            lane.release_spare(idle_s, HANDOVER_S if wanted or self.elastic else math.inf)

    def _release_while_away(self, over: threading.Event) -> None:
        """The driver may work for minutes between two maps, and nodes cost money meanwhile."""
        while not over.wait(TICK_S):
            if self._in_use.acquire(blocking=False):
                try:
                    self._release_spare()
                finally:
                    self._in_use.release()

    def _end_workers(self) -> None:
        for lane in self._lanes.values():
            lane.end()
