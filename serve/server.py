"""Run the service from this process: the deployments on Ray, and the app in front of them.

The app listens itself. Serve's proxy would read any body whole before the app could refuse it.
"""

import logging
import socket
import uuid
from collections.abc import Iterator
from contextlib import contextmanager

import uvicorn
from fastapi import FastAPI

from synmorph.actors.launcher import cluster_address, ray_session
from synmorph.errors import SynmorphError
from synmorph.faces import locator
from synmorph.recognition.catalogue import recogniser_models
from synmorph.runtime.progress import say
from synmorph.serve.app import create_app
from synmorph.serve.engines import detectors_of
from synmorph.serve.guard import is_loopback
from synmorph.serve.settings import API_KEY, Service
from synmorph.weights import store

DRAIN_S = 10  # for the requests in hand, at the end


def run(service: Service, host: str, port: int, api_key: str | None, address: str | None) -> None:
    if not api_key and not is_loopback(host):
        raise SynmorphError(f"Others could reach the service at {host}, so it needs an API key. Set {API_KEY}.")
    if api_key and not (api_key.isascii() and api_key.isprintable() and " " not in api_key):
        raise SynmorphError("The API key travels in a header, so it must be ASCII without spaces.")
    needed = [name for info in detectors_of(service).values() for name in info.models]
    measuring = recogniser_models(service.morphing.models.recogniser) if service.morphs else ()
    with _bound(host, port) as listener:
        store.require([*locator.MODELS, *needed, *measuring])
        say("Starting Ray and loading the models.")
        with (
            # Ray lowers its workers' priority, and a flood of refusals in this process would then starve them.
            ray_session(address, cpus=1, _system_config={"worker_niceness": 0}),
            _deployed(service, api_key, bool(cluster_address(address))) as app,
        ):
            listener.listen()
            say(f"Serving at http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}")
            config = uvicorn.Config(app, log_level="warning", server_header=False, timeout_graceful_shutdown=DRAIN_S)
            uvicorn.Server(config).run([listener])


@contextmanager
def _bound(host: str, port: int) -> Iterator[socket.socket]:
    """Bound at once, so that a taken port shows early. It refuses connections until it listens."""
    with socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET) as listener:
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            listener.bind((host, port))
        except (OSError, OverflowError) as error:
            raise SynmorphError(f"Cannot listen on {host}, port {port}: {error}") from error
        yield listener


@contextmanager
def _deployed(service: Service, api_key: str | None, joined: bool) -> Iterator[FastAPI]:
    import ray
    from ray import serve

    from synmorph.serve.deployments import caller, deployment, has_replicas

    wanted = sum(lane.gpus * max(lane.min_replicas, 1) for lane in service.lanes.values())
    if not joined and wanted > (gpus := ray.cluster_resources().get("GPU", 0)):
        raise SynmorphError(f"The replicas were asked to take {wanted:g} GPUs, but this machine has {gpus:g}.")
    logging.getLogger("ray.serve").addFilter(lambda record: record.levelno >= logging.ERROR)
    if not serve.status().proxies:
        serve.start(proxy_location="Disabled")
    apps = {name: f"synmorph-{uuid.uuid4().hex[:8]}-{name}" for name in service.lanes}
    # On one machine the lanes share the cores, so that an idle replica keeps none from the others.
    targets = [serve.RunTarget(deployment(name, service, int(joined)), app, None) for name, app in apps.items()]
    try:
        try:
            calls = dict(zip(apps, map(caller, serve.run_many(targets)), strict=True))
        except RuntimeError as error:
            raise SynmorphError(f"A replica could not start: {str(error).strip().splitlines()[-1]}") from error
        yield create_app(service, calls, api_key, lambda: has_replicas(service, apps))
    finally:
        for app in apps.values():
            serve.delete(app, _blocking=False)
