"""The node provider of the one-machine cluster. Only the autoscaler imports it."""

import uuid
from typing import Any

from ray._private import ray_constants
from ray.autoscaler._private.fake_multi_node.node_provider import FakeMultiNodeProvider


class LocalNodes(FakeMultiNodeProvider):
    """Gives each node its own runtime folder, or a new node would replace the `--working-dir` that others run in.

    This overrides a private method, which is one reason for the upper bound on Ray's version.
    """

    def _create_node_with_resources_and_labels(self, *arguments: Any) -> None:
        with self.lock:
            ray_constants.DEFAULT_RUNTIME_ENV_DIR_NAME = f"runtime-{uuid.uuid4().hex[:8]}"
            super()._create_node_with_resources_and_labels(*arguments)
