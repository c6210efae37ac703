"""The Ray Serve deployments: one for each lane, and a gateway for clusters where Serve's proxy takes the requests."""

import asyncio
import os
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import grpc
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
from synmorph.errors import SynmorphError
from synmorph.serve import FRESH_QUEUES
from synmorph.serve.engines import ENGINES
from synmorph.serve.queues import Call, Unavailable
from synmorph.serve.settings import API_KEY, Service, load_service
from synmorph.toolkit import Toolkit

QUIET = {"enable_access_log": False}
MESSAGE_LIMIT, MESSAGE_BYTES = "RAY_SERVE_REPLICA_GRPC_MAX_MESSAGE_LENGTH", 1 << 30  # Serve's 4 MB is less than a photo
# This process has read the environment already, and a handle opens its channel as soon as it exists.
setattr(replica_wrapper, MESSAGE_LIMIT, MESSAGE_BYTES)


class Replica:
    """An engine on one thread."""

    def __init__(self, name: str, service: Service) -> None:
        from synmorph.runtime.devices import choose_device, dedicate_process

        _listen_on_loopback_if_the_node_does()
        dedicate_process(threads=1)
        self.engine = ENGINES[name](Toolkit(choose_device(assigned_device())), service)
        # Where cores are short, scoring goes first.
        self.thread = ThreadPoolExecutor(1, initializer=lambda: os.nice(0 if name == "score" else 10))
        self.answer.set_max_batch_size(service.lanes[name].batch)  # type: ignore[attr-defined]

    @serve.batch(max_batch_size=1, batch_wait_timeout_s=0)
    async def answer(self, requests: list[Any]) -> list[Any]:
        return await asyncio.wrap_future(self.thread.submit(self.engine.answer, requests))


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
        try:
            return await answer.remote(request)
        except (ray.exceptions.RayError, RayServeException, grpc.RpcError) as error:
            raise Unavailable("A replica was lost, or could not start.") from error

    return call


def has_replicas(service: Service, apps: Mapping[str, str]) -> bool:
    """Whether every lane that keeps a replica has one running. `apps` names each lane's Serve application."""
    running = serve.status().applications
    return all(
        apps[name] in running and running[apps[name]].deployments[name].replica_states.get(ReplicaState.RUNNING)
        for name, lane in service.lanes.items()
        if lane.min_replicas
    )


@serve.ingress()
class Gateway:
    """It cannot know what address the proxy listens on, so it always requires a key."""

    def __init__(self, service: Service, **lanes: DeploymentHandle) -> None:
        _listen_on_loopback_if_the_node_does()
        if not os.environ.get(API_KEY):
            raise SynmorphError(f"Set {API_KEY} on every node that may run the gateway.")
        self.service, self.lanes = service, lanes

    def __serve_build_asgi_app__(self) -> FastAPI:
        from synmorph.serve.app import create_app

        calls = {name: caller(handle) for name, handle in self.lanes.items()}
        apps = dict.fromkeys(calls, serve.get_replica_context().app_name)
        return create_app(self.service, calls, os.environ[API_KEY], lambda: has_replicas(self.service, apps))


def application(args: dict[str, Any]) -> serve.Application:
    """The `import_path` for a Serve config or a RayService. `args` are the service's settings."""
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
