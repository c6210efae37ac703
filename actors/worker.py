"""The worker actor: a toolkit on one device, which runs whatever core function it is sent."""

import os
from collections.abc import Callable, Sequence
from typing import Any

from synmorph.actors.cluster import Marker, NodeView, view_markers
from synmorph.actors.placement import Claim
from synmorph.errors import SynmorphError


def assigned_device() -> str:
    """Return the device that Ray gave this actor or task. torch would also see the GPUs that belong to others."""
    import ray

    return "cuda" if ray.get_gpu_ids() else "cpu"


def hide_gpus() -> None:
    """Keep every library in this process off the GPUs. Ray leaves them visible to an actor that asked for none."""
    os.environ["CUDA_VISIBLE_DEVICES"] = ""


def take_device(claim: Claim) -> str:
    """Set up this process for its claim, and return its device."""
    import ray

    from synmorph.runtime import devices

    if not claim.gpus:
        hide_gpus()
    elif problem := devices.cuda_problem():
        # Other nodes' GPUs work, and the same task must not give another result on this node's CPU.
        raise SynmorphError(f"torch cannot use the GPU of {ray.util.get_node_ip_address()}: {problem}.")
    else:
        devices.dedicate_gpu(claim.gpu_memory)
    devices.dedicate_process(threads=1)
    return "cuda" if claim.gpus else "cpu"


class Worker:
    def start(
        self, prepare: Callable[[], str], make_toolkit: Callable[[str], Any], markers: Sequence[Marker]
    ) -> NodeView:
        """This is not the constructor, so that an error reaches the driver as itself."""
        self.toolkit = make_toolkit(prepare())
        return self.view(markers)

    def view(self, markers: Sequence[Marker]) -> NodeView:
        return view_markers(markers)

    def run(self, job: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
        return job(self.toolkit, *arguments)
