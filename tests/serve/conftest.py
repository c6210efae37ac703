import asyncio
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import cv2
import pytest

from synmorph.io.png import encode_png
from synmorph.serve.app import create_app
from synmorph.serve.connections import http_server
from synmorph.serve.engines import ENGINES, Job
from synmorph.serve.settings import load_service
from tests.detector_models import write_tiny_models


@pytest.fixture(scope="session")
def photos(portraits):
    return [encode_png(portrait, None) for portrait in portraits]


@pytest.fixture(scope="session")
def small_photos(portraits):
    return [encode_png(cv2.resize(portrait, (512, 512), interpolation=cv2.INTER_AREA), None) for portrait in portraits]


@pytest.fixture(scope="session")
def models(tmp_path_factory):
    return [str(folder) for folder in write_tiny_models(tmp_path_factory.mktemp("models"))]


@pytest.fixture(scope="session")
def engines(models, toolkit):
    quick = {"morphing.morphs.projection_steps": 0, "morphing.morphs.mipgan.steps": 1}
    return {name: engine(toolkit, load_service({"models": models}, quick)) for name, engine in ENGINES.items()}


@pytest.fixture
def jobs():
    """Every job that has reached a lane of `start_app`, in order."""
    return []


@pytest.fixture
def start_app(models, engines, jobs):
    """Start the app on a real socket, with the real engines on one thread in place of Ray.

    `gates` maps a type of request to an event, and such requests wait while it is not set. Starting the app again at
    an earlier `url` stops the one that is there.
    """
    running = {}

    def start(settings=None, api_key=None, gates=None, url=None):
        def call_to(name):
            async def call(request):
                jobs.append(job := Job(request))
                try:
                    while (gate := (gates or {}).get(type(request))) and not gate.is_set():
                        await asyncio.sleep(0.01)
                    return (await asyncio.wrap_future(worker.submit(engines[name].answer, [job])))[0]
                except asyncio.CancelledError:
                    job.abandoned.set()
                    raise

            return call

        if url:
            running[url].close()
        service = load_service({"models": models}, settings or {})
        app = create_app(service, {name: call_to(name) for name in engines}, api_key)
        server, stop = http_server(app, service.idle_timeout_s, drain_s=1), stack.enter_context(ExitStack())
        listener = stop.enter_context(socket.create_server(("127.0.0.1", int(url.rpartition(":")[2]) if url else 0)))
        running[url := f"http://127.0.0.1:{listener.getsockname()[1]}"] = stop
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        stop.callback(thread.join)
        stop.callback(setattr, server, "should_exit", True)
        return url

    with ThreadPoolExecutor(1) as worker, ExitStack() as stack:
        yield start
