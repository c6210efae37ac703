"""Run the service from this process: the deployments on Ray, and the app in front of them.

The app listens itself. Serve's proxy would read any body whole before the app could refuse it.
"""

import logging
import socket
import time
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial

from fastapi import FastAPI

from synmorph.actors.launcher import cluster_address, ray_session
from synmorph.detectors.scoring.scorer import models_to_score
from synmorph.errors import SynmorphError
from synmorph.faces import locator
from synmorph.recognition.catalogue import recogniser_models
from synmorph.runtime.progress import say
from synmorph.serve.app import create_app
from synmorph.serve.connections import http_server
from synmorph.serve.guard import is_loopback
from synmorph.serve.settings import API_KEY, Service
from synmorph.weights import store


def run(service: Service, host: str, port: int, api_key: str | None, address: str | None) -> None:
    if not api_key and not is_loopback(host):
        raise SynmorphError(f"Others could reach the service at {host}, so it needs an API key. Set {API_KEY}.")
    if api_key and not (api_key.isascii() and api_key.isprintable() and " " not in api_key):
        raise SynmorphError("The API key travels in a header, so it must be ASCII without spaces.")
    needed = [name for model in service.detectors.values() for name in models_to_score(model.info)]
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
            http_server(app, service.idle_timeout_s).run([listener])


@contextmanager
def _bound(host: str, port: int) -> Iterator[socket.socket]:
    """Bind the port before Ray starts, so that a taken one shows early. It refuses connections until it listens."""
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

    from synmorph.serve.deployments import caller, deployment, trouble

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
        handles = serve.run_many(targets, wait_for_applications_running=False)
        _wait_for_replicas(apps)
        yield create_app(service, dict(zip(apps, map(caller, handles), strict=True)), api_key, partial(trouble, apps))
    finally:
        for app in apps.values():
            serve.delete(app, _blocking=False)


def _wait_for_replicas(apps: Mapping[str, str]) -> None:
    """Return when every lane runs. Serve's own wait is silent about a replica that no node has room for."""
    from ray import serve

    from synmorph.serve.deployments import CANNOT_START, trouble

    said = set[str]()
    while True:
        running = serve.status().applications
        states = {lane: running[app].status for lane, app in apps.items() if running[app].status != "RUNNING"}
        if not states:
            return
        for lane, state in states.items():
            cause = trouble(apps, lane) or ""
            if state == "DEPLOY_FAILED":
                raise SynmorphError(cause if cause.startswith(CANNOT_START) else running[apps[lane]].message)
            if cause.startswith(CANNOT_START) and lane not in said:
                said.add(lane)
                say(f"{cause} Waiting for another try.")
        time.sleep(0.2)
