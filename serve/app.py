"""The FastAPI app. It knows nothing of Ray: each lane is a function that it awaits."""

from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path

from fastapi import Depends, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, JSONResponse
from fastapi.security import HTTPBearer
from fastapi.staticfiles import StaticFiles
from fastapi_offline import FastAPIOffline
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.formparsers import MultiPartParser

from synmorph.errors import FailureToAcquire, SynmorphError
from synmorph.serve.guard import ASSETS, Guard
from synmorph.serve.info import describe, error_rates_in_markdown
from synmorph.serve.memory import MB, Unavailable, UploadBudget, WorkBudget
from synmorph.serve.monitoring import Monitor
from synmorph.serve.queues import Call, Queue
from synmorph.serve.routes import lanes_by_path, work_routes
from synmorph.serve.schemas import Health, refusals
from synmorph.serve.settings import Service
from synmorph.version import VERSION

PAGE = Path(__file__).parent / "page"


def create_app(
    service: Service,
    calls: Mapping[str, Call],
    api_key: str | None = None,
    trouble: Callable[[str], str | None] = lambda lane: None,
) -> FastAPI:
    """`calls` has a function for each lane. `trouble` says why a lane has no replica, or gives None if it has one."""
    MultiPartParser.spool_max_size = 0  # no limit: past one, Starlette would move an upload to the disk
    info, paths, budget = describe(service), lanes_by_path(service), WorkBudget(service.work_megabytes * MB)
    # A slow morph would hold its share of the budget for minutes, so only the number of its replicas bounds that lane.
    queues = {
        name: Queue(lane, calls[name], None if name == "generate" else budget, partial(trouble, name))
        for name, lane in service.lanes.items()
    }
    monitor = Monitor(queues, paths, budget)
    app = FastAPIOffline(
        title="synmorph",
        summary="Face morphs and morphing attack detection.",
        description=error_rates_in_markdown(info),
        version=VERSION,
        redoc_url=None,
        static_url=f"{ASSETS}docs",
        swagger_ui_parameters={"validatorUrl": None},
        exception_handlers={RequestValidationError: _bad_field, SynmorphError: _failure},
    )
    # The guard checks the key. This only tells OpenAPI of it.
    keyed = [Depends(HTTPBearer(auto_error=False))] if api_key else []
    app.include_router(work_routes(service, info, queues, budget, monitor), dependencies=keyed)
    app.mount(f"{ASSETS}page", StaticFiles(directory=PAGE))
    guarded = {path: queues[name] for path, name in paths.items() if name in queues}
    app.add_middleware(Guard, service, api_key, guarded, UploadBudget(service.upload_megabytes * MB))
    app.add_middleware(monitor.middleware)

    @app.get("/", include_in_schema=False)
    async def page() -> FileResponse:
        return FileResponse(PAGE / "index.html")

    @app.get("/healthz")
    async def health() -> Health:
        """It answers 200 from the moment that the deployments are up."""
        return Health()

    @app.get("/readyz", responses=refusals(503))
    def readiness() -> Health:
        """It answers 200 while every deployment that should have a replica has one."""
        for name, lane in service.lanes.items():
            if lane.min_replicas and (cause := trouble(name)):
                # This endpoint needs no key, and a cause may name files.
                raise Unavailable(f"The {name} lane has no running replica." if api_key else cause)
        return Health()

    @app.get("/metrics", response_class=Response, dependencies=keyed, responses=refusals(401, 403))
    async def metrics() -> Response:
        """Give the service's metrics, for Prometheus."""
        return Response(generate_latest(monitor.registry), media_type=CONTENT_TYPE_LATEST)

    return app


async def _bad_field(_: Request, error: RequestValidationError) -> Response:
    """Name the wrong fields. FastAPI's own answer would repeat the input, which may be a photo."""
    problems = [f"{problem['loc'][-1]!s:.40}: {_plain(problem)}." for problem in error.errors()[:5]]
    return JSONResponse({"detail": " ".join(problems)}, 422)


def _plain(problem: Mapping[str, str]) -> str:
    return "Send a file, not text" if "Expected UploadFile" in problem["msg"] else problem["msg"]


async def _failure(_: Request, error: SynmorphError) -> Response:
    """A bad photo is the client's fault. Anything else, such as a model file that cannot be had, is the server's."""
    return JSONResponse({"detail": str(error)}, 422 if isinstance(error, FailureToAcquire) else 503)
