import asyncio
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest
import uvicorn

from synmorph.io.png import encode_png
from synmorph.serve.app import create_app
from synmorph.serve.engines import ENGINES
from synmorph.serve.settings import load_service
from tests.detector_models import write_tiny_models


@pytest.fixture(scope="session")
def photos(portraits):
    return [encode_png(portrait, None) for portrait in portraits]


@pytest.fixture(scope="session")
def models(tmp_path_factory):
    return [str(folder) for folder in write_tiny_models(tmp_path_factory.mktemp("models"))]


@pytest.fixture(scope="session")
def engines(models, toolkit):
    quick = {"morphing.morphs.projection_steps": 0, "morphing.morphs.mipgan.steps": 1}
    return {name: engine(toolkit, load_service({"models": models}, quick)) for name, engine in ENGINES.items()}


@pytest.fixture
def start_app(models, engines):
    """The app on a real socket, with the real engines on one thread in place of Ray. A closed `gate` holds them up."""

    def start(settings=None, api_key=None, gates=None):
        def call_to(name):
            async def call(request):
                while gates and name in gates and not gates[name].is_set():
                    await asyncio.sleep(0.01)
                return (await asyncio.wrap_future(worker.submit(engines[name].answer, [request])))[0]

            return call

        app = create_app(load_service({"models": models}, settings or {}), {n: call_to(n) for n in engines}, api_key)
        server = uvicorn.Server(uvicorn.Config(app, log_level="error", timeout_graceful_shutdown=1))
        listener = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        stack.callback(thread.join)
        stack.callback(setattr, server, "should_exit", True)
        return url

    with ThreadPoolExecutor(1) as worker, ExitStack() as stack:
        yield start
