"""The one place that starts or joins Ray. Import this before Ray: some of its settings are read on import.

Left to itself, Ray listens on the network and asks cloud metadata addresses who it is, even with usage statistics off.
"""

import logging
import os
import secrets
import socket
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from synmorph.actors.scratch import scratch_folder
from synmorph.errors import SynmorphError
from synmorph.weights import store

OBJECT_STORE_BYTES = 300 << 20  # only latents, embeddings and rows pass through it
JOIN_S = 10
QUIET = {
    "RAY_enable_metrics_collection": "0",
    "RAY_task_events_report_interval_ms": "0",
    "RAY_prestart_worker_first_driver": "0",  # these lack our environment, so Ray would never use them
    "RAY_enable_worker_prestart": "0",
}
"""These turn off work that takes processor time, and whose output nobody reads on a cluster without a dashboard."""


def private_environment(home: Path) -> dict[str, str]:
    """Return the variables that keep a new cluster on this machine. `home` must outlive its start."""
    (home / "ray_bootstrap_config.yaml").write_text("{}")  # with this file, Ray does not probe for a cloud
    return {
        "HOME": str(home),
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_USAGE_STATS_REPORT_URL": "http://127.0.0.1:9",
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # the only way to make the node's address loopback
        "RAY_AUTH_MODE": "token",
        "RAY_AUTH_TOKEN": _TOKEN,
        "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
    }


_TOKEN = secrets.token_hex(32)  # one for the process, since Ray remembers the first that it reads


def cluster_address(address: str | None) -> str | None:
    """Return the cluster to join, if any. `ray job submit` gives its jobs RAY_ADDRESS."""
    address = address or os.environ.get("RAY_ADDRESS")
    return None if address == "local" else address


@contextmanager
def ray_session(address: str | None = None, cpus: int | None = None, **options: Any) -> Iterator[None]:
    """Use the Ray that is running in this process, or join `address`, or start a private cluster for a while.

    `cpus` and `options` go to `ray.init` for a private cluster.
    """
    if "ray" in sys.modules and sys.modules["ray"].is_initialized():
        yield
        return
    with _joined(address) if (address := cluster_address(address)) else _private(cpus, options), _without_notices():
        yield


@contextmanager
def _without_notices() -> Iterator[None]:
    """Ray prints notices of lost workers and unmet requests on stdout, where they would spoil `--json`.

    It has no public switch for them, which is one reason for the upper bound on its version.
    """
    from ray._private import worker

    before, worker._worker_logs_enabled = worker._worker_logs_enabled, False
    try:
        yield
    finally:
        worker._worker_logs_enabled = before


@contextmanager
def _joined(address: str) -> Iterator[None]:
    import ray

    host, _, port = address.rpartition(":")
    try:
        if port.isdigit() and "://" not in host:  # Ray would go on trying for over ten minutes
            socket.create_connection((host.strip("[]"), int(port)), JOIN_S).close()
        ray.init(address, logging_level=logging.ERROR, log_to_driver=False)  # or the autoscaler talks on stdout
    except (OSError, OverflowError, ValueError, ray.exceptions.AuthenticationError) as error:
        raise SynmorphError(f"Cannot join the Ray cluster at {address}: {error}") from error
    try:
        yield
    finally:
        ray.shutdown()


@contextmanager
def _private(cpus: int | None, options: Mapping[str, Any]) -> Iterator[None]:
    for_workers = {"HOME": str(Path.home()), "SYNMORPH_MODELS": str(store.root())}
    with scratch_folder() as scratch, _environment(private_environment(scratch.path) | QUIET):
        import ray
        from ray._private import ray_constants

        ray_constants.ENABLE_RAY_CLUSTER = False  # in case the caller's program imported Ray before us
        try:
            with _explaining_a_slow_start():
                ray.init(
                    "local",
                    num_cpus=cpus,
                    include_dashboard=False,
                    object_store_memory=OBJECT_STORE_BYTES,
                    logging_level=logging.ERROR,
                    log_to_driver=False,
                    runtime_env={"env_vars": for_workers},
                    _temp_dir=str(scratch.path / "ray"),
                    **options,
                )
            os.environ["HOME"] = for_workers["HOME"]
            yield
        finally:
            ray.shutdown()


@contextmanager
def _explaining_a_slow_start() -> Iterator[None]:
    try:
        yield
    except Exception as error:  # Ray raises no narrower kind, and has no setting for the limit
        if "timed out during startup" not in str(error):
            raise
        raise SynmorphError("Ray did not start within its 30 s. Try again when the machine is less busy.") from error


@contextmanager
def _environment(variables: Mapping[str, str]) -> Iterator[None]:
    before = {name: os.environ.get(name) for name in variables}
    os.environ.update(variables)
    try:
        yield
    finally:
        for name, value in before.items():
            if value is None:
                del os.environ[name]
            else:
                os.environ[name] = value
