"""What a Ray cluster has: its nodes, its GPUs, and its view of a folder. Ray must be running."""

import hashlib
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple, TypeVar

from synmorph.actors.placement import Gpu
from synmorph.errors import SynmorphError
from synmorph.io.folder import Folder
from synmorph.runtime.executor import Node
from synmorph.runtime.progress import say

R = TypeVar("R")

GPU_WORK_LABEL = "synmorph/gpu-work-only"
"""With the value "true" on a group of GPU nodes, this Ray label keeps off them every task that needs no GPU."""

PROBE_GPUS = 0.001  # less than anything else asks for, so that the autoscaler's answer is surely about the probe
ANNOUNCE_WAIT_S = 30
MARKER_ATTEMPTS = 4
MARKER_PAUSE_S = 0.5


class Marker(NamedTuple):
    """A file that has the same content on every node if they all see the same folder."""

    folder: Folder
    name: str

    def digest(self) -> bytes | None:
        try:
            return hashlib.sha256(self.folder.read(self.name)).digest()
        except FileNotFoundError:
            return None


class NodeView(NamedTuple):
    """What one node found in the markers."""

    address: str
    digests: list[bytes | None]


def view_markers(markers: Sequence[Marker]) -> NodeView:
    import ray

    return NodeView(ray.util.get_node_ip_address(), [marker.digest() for marker in markers])


class MarkerCheck:
    """Compares a node's view of the markers with the driver's. Another process may rewrite them at any time."""

    def __init__(self, markers: Sequence[Marker]) -> None:
        self.markers = list(markers)
        self._digests: list[bytes | None] = []

    def require_same(self, view: NodeView, look_again: Callable[[], NodeView]) -> None:
        for attempt in range(MARKER_ATTEMPTS):
            if attempt:
                time.sleep(MARKER_PAUSE_S)
                view = look_again()
            if view.digests != self._digests:
                self._digests = [marker.digest() for marker in self.markers]
            if view.digests == self._digests:
                return
        compared = zip(self.markers, view.digests, self._digests, strict=True)
        raise SynmorphError(
            f"The node {view.address} does not see {next(marker.folder for marker, a, b in compared if a != b)}. "
            "Use a folder that every node mounts at this path, or object storage such as s3://bucket/name."
        )

    def require_on_every_node(self) -> None:
        for node, view in on_nodes(live_nodes(), view_markers, self.markers):
            self.require_same(view, partial(self._view_of, node))

    def _view_of(self, node: Node) -> NodeView:
        [(_, view)] = on_nodes([node], view_markers, self.markers)
        return view


def live_nodes() -> list[Node]:
    import ray

    return [
        Node(
            node["NodeID"],
            cores=node["Resources"].get("CPU", 0),
            memory_bytes=node["Resources"].get("memory", 0),
            gpus=node["Resources"].get("GPU", 0),
            gpu_work_only=node["Labels"].get(GPU_WORK_LABEL) == "true",
        )
        for node in ray.nodes()
        if node["Alive"]
    ]


def on_nodes(nodes: Sequence[Node], function: Callable[..., R], *arguments: Any) -> list[tuple[Node, R]]:
    import ray
    from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

    task = ray.remote(function)
    places = [NodeAffinitySchedulingStrategy(node.id, soft=True) for node in nodes]  # soft, as a node may go meanwhile
    with unwrapped_errors():
        results = ray.get([task.options(num_cpus=0, scheduling_strategy=at).remote(*arguments) for at in places])
    return list(zip(nodes, results, strict=True))


def find_gpu(joined: bool, required: bool) -> Gpu | None:
    """Return a GPU of the cluster, or None if it has none that torch can use and cannot get one.

    A `joined` cluster's autoscaler is asked for one, so that the answer does not depend on which nodes are up now.
    If a GPU is `required`, this waits for it even where the autoscaler cannot say whether one will come.
    """
    import ray

    if not any(node.gpus and node.cores >= 1 for node in live_nodes()):
        if required and not joined:
            raise SynmorphError("Workers were asked to take a GPU, but this machine has none.")
        if not required and not (joined and _autoscaler_answers()):
            return None
    probe = ray.remote(inspect_gpu).options(num_cpus=0, num_gpus=PROBE_GPUS).remote()
    announce_at: float | None = time.monotonic() + ANNOUNCE_WAIT_S
    while not ray.wait([probe], timeout=0.5)[0]:
        if joined and _autoscaler_answers() and _probe_is_infeasible():
            ray.cancel(probe)  # only here: cancelling a task just as it finishes can abort the driver
            if required:
                raise SynmorphError("Workers were asked to take a GPU, but this cluster cannot get one.")
            return None
        if announce_at and time.monotonic() > announce_at:
            say("Waiting for the cluster to provide a GPU. To run without one, give --gpus-per-worker 0.")
            announce_at = None
    found = ray.get(probe)
    if isinstance(found, str):
        say(f"{found} This job runs on the CPU.")
        return None
    return found


def inspect_gpu() -> Gpu | str:
    """Return the GPU that Ray gave this task, or a sentence that says why torch cannot use it."""
    import psutil
    import ray
    import torch

    from synmorph.runtime.devices import cuda_problem

    if problem := cuda_problem():
        return f"Ray sees a GPU on {ray.util.get_node_ip_address()}, but torch cannot use it: {problem}."
    return Gpu(torch.cuda.get_device_properties(0).total_memory, psutil.cpu_count() or 1)


# The next two functions use Ray's inner modules, which is one reason for the upper bound on its version.
def _autoscaler_answers() -> bool:
    """Only the second version of Ray's autoscaler reports the requests that it cannot meet."""
    from ray.autoscaler.v2.utils import is_autoscaler_v2
    from ray.experimental.internal_kv import internal_kv_get_gcs_client

    return bool(internal_kv_get_gcs_client()) and is_autoscaler_v2(fetch_from_server=True)


def _probe_is_infeasible() -> bool:
    from ray.core.generated.autoscaler_pb2 import GetClusterStatusReply  # type: ignore[attr-defined]
    from ray.experimental.internal_kv import internal_kv_get_gcs_client

    status = GetClusterStatusReply.FromString(internal_kv_get_gcs_client().get_cluster_status())
    refused = status.autoscaling_state.infeasible_resource_requests
    return any(0 < request.resources_bundle.get("GPU", 0) < 2 * PROBE_GPUS for request in refused)  # Ray rounds it


@contextmanager
def unwrapped_errors() -> Iterator[None]:
    """Raise a remote error that is meant for the user without Ray's traceback around it."""
    import ray

    try:
        yield
    except ray.exceptions.RayTaskError as error:
        if isinstance(error.cause, SynmorphError | OSError):
            raise error.cause from None
        raise
