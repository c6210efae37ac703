"""The worker actor: a toolkit on one device, which runs whatever core function it is sent."""

from collections.abc import Callable
from typing import Any

import ray

from synmorph.errors import SynmorphError
from synmorph.io.folder import Folder

MarkerFile = tuple[Folder, str, bytes]
"""A file, and what it must hold on every node if they all see the same folder."""


def check_shared(markers: list[MarkerFile]) -> None:
    for folder, name, content in markers:
        if not folder.exists(name) or folder.read(name) != content:
            raise SynmorphError(
                f"The node {ray.util.get_node_ip_address()} does not see {folder}. "
                "Use a folder that every node mounts at this path, or object storage such as s3://bucket/name."
            )


def assigned_device() -> str:
    """By what Ray gave this actor or task: torch would also see the GPUs that belong to others."""
    return "cuda" if ray.get_gpu_ids() else "cpu"


class Worker:
    def start(self, markers: list[MarkerFile]) -> None:
        """Apart from the constructor, so that an error reaches the driver as itself."""
        from synmorph.runtime.devices import choose_device, dedicate_process
        from synmorph.toolkit import Toolkit

        check_shared(markers)
        dedicate_process(threads=1)
        self.toolkit = Toolkit(choose_device(assigned_device()))

    def run(self, job: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
        return job(self.toolkit, *arguments)
