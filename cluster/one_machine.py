"""An autoscaling Ray cluster on this machine alone, to try `ray job submit` on. Ctrl-C ends it.

Ray's own autoscaler runs it, with local processes for nodes. It listens on loopback and asks for a token.
"""

import os
import shlex
import signal
import socket
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import psutil
import requests
import typer
import yaml
from requests.adapters import HTTPAdapter, Retry

from synmorph.actors.cluster import GPU_WORK_LABEL
from synmorph.actors.launcher import OBJECT_STORE_BYTES, private_environment
from synmorph.actors.scratch import scratch_folder
from synmorph.errors import SynmorphError
from synmorph.weights import store

HEAD = "f" * 51 + "00000"  # the id that Ray's one-machine provider expects
AUTOSCALER = {
    "RAY_FAKE_CLUSTER": "1",
    "RAY_enable_autoscaler_v2": "1",
    "AUTOSCALER_UPDATE_INTERVAL_S": "1",
    "RAY_CLOUD_INSTANCE_ID": HEAD,
    "RAY_OVERRIDE_NODE_ID_FOR_TESTING": HEAD,
    "RAY_GRACEFUL_SHUTDOWN_DRAIN_TIMEOUT_S": "0",
}
START_S = 180
PATIENCE = Retry(6, backoff_factor=0.5, status_forcelist=[500, 503])  # a busy machine's dashboard drops requests


@dataclass(frozen=True)
class Cluster:
    url: str
    address: str
    token_file: Path
    head: psutil.Popen

    @property
    def client_environment(self) -> dict[str, str]:
        """The variables that `ray job` and `--address` need to reach it."""
        return {
            "RAY_API_SERVER_ADDRESS": self.url,
            "RAY_AUTH_MODE": "token",
            "RAY_AUTH_TOKEN_PATH": str(self.token_file),
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # or Ray swaps loopback for the machine's outer address
        }

    def get(self, path: str) -> Any:
        """Return the answer of the dashboard's API."""
        with requests.Session() as session:
            session.trust_env = False  # no proxy should see the token
            session.mount("http://", HTTPAdapter(max_retries=PATIENCE))
            headers = {"Authorization": f"Bearer {self.token_file.read_text()}"}
            response = session.get(self.url + path, headers=headers, timeout=60)
        response.raise_for_status()
        return response.json()

    def nodes(self) -> list[dict[str, Any]]:
        """Return the nodes that are alive, the head among them."""
        return [node for node in self.get("/api/v0/nodes")["data"]["result"]["result"] if node["state"] == "ALIVE"]


@contextmanager
def one_machine_cluster(nodes: int = 2, gpus: int = 0, idle_s: float = 30, port: int = 0) -> Iterator[Cluster]:
    """Start a head that does no work, and let it add nodes, which go again after `idle_s` without work.

    There are up to `nodes` CPU nodes of one core. With `gpus`, there is also one node that declares so many GPUs and
    two cores for each.
    """
    port, gcs_port, agent_port, client_port = _free_ports(port, 0, 0, 0)
    with scratch_folder() as scratch:
        home = scratch.path
        environment = os.environ | private_environment(home) | AUTOSCALER
        environment["SYNMORPH_MODELS"] = str(store.root())
        environment["PATH"] = f"{Path(sys.executable).parent}:{environment['PATH']}"  # jobs run this Python
        environment["PYTHONPATH"] = os.pathsep.join(filter(None, [os.getenv("PYTHONPATH"), str(Path(__file__).parent)]))
        environment.pop("RAY_ADDRESS", None)
        (home / "token").write_text(environment["RAY_AUTH_TOKEN"])
        (home / "cluster.yaml").write_text(yaml.safe_dump(_autoscaler_config(nodes, gpus, idle_s, gcs_port)))
        command = (
            "ray start --head --block --disable-usage-stats --num-cpus=0 --num-gpus=0 "
            f"--port={gcs_port} --dashboard-host=127.0.0.1 --dashboard-port={port} "
            f"--dashboard-agent-listen-port={agent_port} --ray-client-server-port={client_port} "
            f"--min-worker-port=0 --max-worker-port=0 --object-store-memory={OBJECT_STORE_BYTES} "
            f"--temp-dir={home}/ray --autoscaling-config={home}/cluster.yaml"
        )
        with (home / "head.log").open("w") as log:
            head = psutil.Popen(command.split(), env=environment, stdout=log, stderr=log, start_new_session=True)
        scratch.adopt(head)
        cluster = Cluster(f"http://127.0.0.1:{port}", f"127.0.0.1:{gcs_port}", home / "token", head)
        _await(cluster, agent_port, home / "head.log")
        yield cluster


def _autoscaler_config(nodes: int, gpus: int, idle_s: float, gcs_port: int) -> dict[str, Any]:
    def group(most: int, **resources: int) -> dict[str, Any]:
        resources["object_store_memory"] = OBJECT_STORE_BYTES
        return {"resources": resources, "node_config": {}, "min_workers": 0, "max_workers": most}

    groups = {"cpu": group(nodes, CPU=1)}
    if gpus:
        groups["gpu"] = group(1, CPU=2 * gpus, GPU=gpus) | {"labels": {GPU_WORK_LABEL: "true"}}
    phases = ("initialization", "setup", "head_setup", "worker_setup", "head_start_ray", "worker_start_ray")
    return {
        "cluster_name": "synmorph",
        "max_workers": nodes + bool(gpus),
        "idle_timeout_minutes": idle_s / 60,
        "provider": {
            "type": "external",
            "module": "one_machine_nodes.LocalNodes",
            "gcs_address": f"127.0.0.1:{gcs_port}",
            "head_node_id": HEAD,
            "use_node_id_as_ip": True,
            "disable_node_updaters": True,
            "disable_launch_config_check": True,
            "launch_multiple": True,
        },
        "head_node_type": "ray.head.default",
        "available_node_types": {
            "ray.head.default": {"resources": {"CPU": 0}, "node_config": {}, "max_workers": 0},
            **groups,
        },
        "auth": {},
        "file_mounts": {},
        "cluster_synced_files": [],
        **{f"{phase}_commands": [] for phase in phases},
    }


def _free_ports(*wanted: int) -> list[int]:
    try:
        sockets = [socket.create_server(("127.0.0.1", port)) for port in wanted]
    except OSError as error:
        raise SynmorphError(f"Port {wanted[0]} is taken. Choose another with --port.") from error
    ports = [held.getsockname()[1] for held in sockets]
    for held in sockets:
        held.close()
    return ports


def _await(cluster: Cluster, agent_port: int, log: Path) -> None:
    """Wait until the dashboard answers, and so does the agent that runs its jobs."""
    deadline = time.monotonic() + START_S
    while cluster.head.poll() is None and time.monotonic() < deadline:
        with suppress(OSError):
            socket.create_connection(("127.0.0.1", agent_port)).close()
            if cluster.nodes():
                return
        time.sleep(0.5)
    raise SynmorphError(f"Ray did not start:\n{log.read_text()[-2000:]}")


def main(
    nodes: Annotated[int, typer.Option(min=1, help="The most CPU nodes, of one core each.")] = 2,
    gpus: Annotated[int, typer.Option(min=0, help="Allow one more node, which declares so many GPUs.")] = 0,
    idle_s: Annotated[float, typer.Option(min=1, help="How long a node may go without work.")] = 30,
    port: Annotated[int, typer.Option(min=0, max=65535, help="Of the dashboard and the jobs API.")] = 8265,
) -> None:
    """Run an autoscaling Ray cluster on this machine until Ctrl-C."""
    for ending in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(ending, signal.default_int_handler)
    try:
        with suppress(KeyboardInterrupt), one_machine_cluster(nodes, gpus, idle_s, port) as cluster:
            variables = " ".join(f"{name}={shlex.quote(value)}" for name, value in cluster.client_environment.items())
            print(f"The cluster is up. In another terminal:\n\nexport {variables}")
            print('ray job submit -- synmorph build "$PWD/out/cluster" --preset demo')
            print(f"synmorph serve --address {cluster.address}\n", flush=True)
            shown = None
            while cluster.head.poll() is None:
                if (workers := len(cluster.nodes()) - 1) != shown:
                    print(f"Worker nodes: {(shown := workers)}", flush=True)
                time.sleep(2)
            raise SynmorphError("The head node has died.")
    except (SynmorphError, OSError) as error:
        sys.exit(f"Error: {error}")


if __name__ == "__main__":
    typer.run(main)
