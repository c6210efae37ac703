"""The Ray Serve deployments: one for each lane, and a gateway for clusters where Serve's proxy takes the requests.

This is the one module that uses Serve's private names, which is why Ray is held to one minor version.
"""

import asyncio
import ctypes
import os
import platform
import re
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property, partial
from typing import Any

import grpc
import psutil
import ray
from fastapi import FastAPI
from ray import serve
from ray._common.tls_utils import add_port_to_grpc_server
from ray.serve._private import replica
from ray.serve._private.common import ReplicaState
from ray.serve._private.request_router import replica_wrapper
from ray.serve.exceptions import RayServeException
from ray.serve.handle import DeploymentHandle

from synmorph.actors.worker import assigned_device
from synmorph.detectors.scoring.scorer import attempt
from synmorph.errors import SynmorphError
from synmorph.serve import FRESH_QUEUES
from synmorph.serve.engines import ENGINES, Engine, Job
from synmorph.serve.memory import SMALL_WORK
from synmorph.serve.queues import Call, ReplicaLost
from synmorph.serve.settings import API_KEY, Service, load_service
from synmorph.toolkit import Toolkit

CANNOT_START = "A replica cannot start"
QUIET = {"enable_access_log": False}
MESSAGE_LIMIT, MESSAGE_BYTES = "RAY_SERVE_REPLICA_GRPC_MAX_MESSAGE_LENGTH", 1 << 30  # Serve's 4 MB is less than a photo
# This process has read the environment already, and a handle opens its channel as soon as it exists.
setattr(replica_wrapper, MESSAGE_LIMIT, MESSAGE_BYTES)


class Replica:
    """It runs an engine on one thread, and tells the engine when a request is abandoned."""

    def __init__(self, name: str, service: Service) -> None:
        from synmorph.runtime.devices import choose_device, dedicate_process

        _listen_on_loopback_if_the_node_does()
        dedicate_process(threads=1)
        self.load = partial(ENGINES[name], Toolkit(choose_device(assigned_device())), service)
        # Serve never retries a deployment whose first replica fails. So one that starts on demand loads its models with
        # a request, which then gets the cause of any failure.
        if service.lanes[name].min_replicas:
            _ = self.engine
        self.process = psutil.Process()
        self.resident = self.process.memory_info().rss
        # Where cores are short, scoring goes first.
        self.thread = ThreadPoolExecutor(1, initializer=lambda: os.nice(0 if name == "score" else 10))
        self.answer_batch.set_max_batch_size(service.lanes[name].batch)  # type: ignore[attr-defined]

    @cached_property
    def engine(self) -> Engine:
        return self.load()

    async def answer(self, request: Any) -> Any:
        job = Job(request)
        try:
            return await self.answer_batch(job)
        finally:
            job.abandoned.set()

    @serve.batch(max_batch_size=1, batch_wait_timeout_s=0)
    async def answer_batch(self, jobs: list[Job]) -> list[Any]:
        answers = await asyncio.wrap_future(self.thread.submit(attempt, self._work, jobs))
        return [answers] * len(jobs) if isinstance(answers, Exception) else answers

    def _work(self, jobs: list[Job]) -> list[Any]:
        answers = self.engine.answer(jobs)
        # The process keeps freed memory, for speed. What a large photo took goes back before its budget is released.
        if self.process.memory_info().rss > self.resident + SMALL_WORK and platform.libc_ver()[0] == "glibc":
            ctypes.CDLL(None).malloc_trim(0)
            self.resident = self.process.memory_info().rss
        return answers


def deployment(name: str, service: Service, cpus: float = 1) -> serve.Application:
    lane = service.lanes[name]
    scaling = {
        "min_replicas": lane.min_replicas,
        "max_replicas": lane.max_replicas,
        "target_ongoing_requests": 2,
        "look_back_period_s": 12,
        "upscale_delay_s": 5,
        "downscale_delay_s": 300,
    }
    environment = {"env_vars": {MESSAGE_LIMIT: str(MESSAGE_BYTES)}}
    return serve.deployment(
        Replica,
        name=name,
        autoscaling_config=scaling,
        max_ongoing_requests=2 * lane.batch,  # one batch at work, and the next
        ray_actor_options={"num_cpus": cpus, "num_gpus": lane.gpus, "runtime_env": environment},
        health_check_period_s=2,
        graceful_shutdown_wait_loop_s=0.2,
        max_constructor_retry_count=2,
        logging_config=QUIET,
    ).bind(name, service)


def caller(handle: DeploymentHandle) -> Call:
    # By value over gRPC. By reference, a photo would enter the object store, which spills to the disk.
    answer = handle.options(method_name="answer", _by_reference=False)

    async def call(request: Any) -> Any:
        response = answer.remote(request)
        try:
            return await response
        except asyncio.CancelledError:
            response.cancel()
            raise
        except (ray.exceptions.RayError, RayServeException, grpc.RpcError) as error:
            raise ReplicaLost from error

    return call


def trouble(apps: Mapping[str, str], lane: str) -> str | None:
    """Say why a lane has no running replica, or return None if it has one. `apps` names each lane's application."""
    app = serve.status().applications.get(apps[lane])
    status = app.deployments.get(lane) if app else None
    if status and status.replica_states.get(ReplicaState.RUNNING):
        return None
    message = status.message if status else ""
    if errors := re.split(r"^[\w.]+(?:Error|Exception): ", message, flags=re.MULTILINE)[1:]:  # it holds a traceback
        message = errors[-1]
    elif "Resources required" in message:
        message = "No node has room for it. " + message[message.index("Resources required") :]
    else:
        return f"The {lane} lane has no running replica."
    return f"{CANNOT_START} in the {lane} lane: {' '.join(message.split())[:600].rstrip('.')}."


@serve.ingress()
class Gateway:
    """The app as a deployment. It cannot know what address the proxy listens on, so it always requires a key."""

    def __init__(self, service: Service, **lanes: DeploymentHandle) -> None:
        _listen_on_loopback_if_the_node_does()
        if not os.environ.get(API_KEY):
            raise SynmorphError(f"Set {API_KEY} on every node that may run the gateway.")
        self.service, self.lanes = service, lanes

    def __serve_build_asgi_app__(self) -> FastAPI:
        from synmorph.serve.app import create_app

        calls = {name: caller(handle) for name, handle in self.lanes.items()}
        apps = dict.fromkeys(calls, serve.get_replica_context().app_name)
        return create_app(self.service, calls, os.environ[API_KEY], partial(trouble, apps))


def application(args: dict[str, Any]) -> serve.Application:
    """Build the service from its settings. This is the `import_path` for a Serve config or a RayService."""
    service = load_service(args)
    room = 2 * sum(lane.queue for lane in service.lanes.values())  # so that the gateway's own queues fill first
    gateway = serve.deployment(
        Gateway,
        name="gateway",
        max_ongoing_requests=room,
        max_queued_requests=room,
        ray_actor_options={"num_cpus": 0, "runtime_env": {"env_vars": FRESH_QUEUES}},
        max_constructor_retry_count=2,
        logging_config=QUIET,
    )
    return gateway.bind(service, **{name: deployment(name, service) for name in service.lanes})


def _listen_on_loopback_if_the_node_does() -> None:
    """After the constructor, Serve opens a replica's gRPC port on every interface, and has no setting for it."""
    if ray.util.get_node_ip_address() == "127.0.0.1":
        replica.add_port_to_grpc_server = lambda server, address: add_port_to_grpc_server(server, "127.0.0.1:0")
