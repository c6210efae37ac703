"""The FastAPI app. It knows nothing of Ray: each lane is a function that it awaits."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Annotated

from fastapi import APIRouter, Depends, FastAPI, File, HTTPException, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, JSONResponse
from fastapi.security import HTTPBearer
from fastapi.staticfiles import StaticFiles
from fastapi_offline import FastAPIOffline
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.formparsers import MultiPartParser

from synmorph.errors import FailureToAcquire, SynmorphError
from synmorph.morphing.catalogue import METHODS
from synmorph.runtime.executor import Resource
from synmorph.serve.engines import MorphRequest, ScoreRequest, Verdict, detectors_of
from synmorph.serve.guard import ASSETS, Guard
from synmorph.serve.monitoring import Monitor
from synmorph.serve.queues import Call, Queue, Unavailable
from synmorph.serve.schemas import DISTANCES, MORPH_FILE, Health, MorphForm, Offer, ScoreForm, refusals
from synmorph.serve.settings import Service
from synmorph.version import VERSION

PAGE = Path(__file__).parent / "page"
PATHS = {"/v1/score": "score", "/v1/morph": "morph"}


def create_app(
    service: Service, calls: Mapping[str, Call], api_key: str | None = None, ready: Callable[[], bool] = lambda: True
) -> FastAPI:
    """`calls` has a function for each of the service's lanes."""
    MultiPartParser.spool_max_size = 0  # no limit: past one, Starlette would move an upload to the disk
    queues = {name: Queue(lane, calls[name]) for name, lane in service.lanes.items()}
    monitor = Monitor(queues, PATHS)
    app = FastAPIOffline(
        title="synmorph",
        summary="Face morphs and morphing attack detection.",
        version=VERSION,
        redoc_url=None,
        static_url=f"{ASSETS}docs",
        swagger_ui_parameters={"validatorUrl": None},
        exception_handlers={RequestValidationError: _bad_field, SynmorphError: _failure},
    )
    # The guard checks the key. This only tells OpenAPI of it.
    keyed = [Depends(HTTPBearer(auto_error=False))] if api_key else []
    app.include_router(_work(service, queues, monitor), dependencies=keyed)
    app.mount(f"{ASSETS}page", StaticFiles(directory=PAGE))
    guarded = {path: queues[name] for path, name in PATHS.items() if name in queues}
    app.add_middleware(Guard, service, api_key, guarded)
    app.add_middleware(monitor.middleware)

    @app.get("/", include_in_schema=False)
    async def page() -> FileResponse:
        return FileResponse(PAGE / "index.html")

    @app.get("/healthz")
    async def health() -> Health:
        """200 from the moment that the deployments are up."""
        return Health()

    @app.get("/readyz", responses=refusals(503))
    def readiness() -> Health:
        """200 while every deployment that should have a replica has one."""
        if not ready():
            raise Unavailable("A deployment has no replica.")
        return Health()

    @app.get("/metrics", response_class=Response, dependencies=keyed, responses=refusals(401, 403))
    async def metrics() -> Response:
        """For Prometheus."""
        return Response(generate_latest(monitor.registry), media_type=CONTENT_TYPE_LATEST)

    return app


def _work(service: Service, queues: Mapping[str, Queue], monitor: Monitor) -> APIRouter:
    router = APIRouter(prefix="/v1")
    names = {differential: info.name for differential, info in detectors_of(service).items()}

    @router.post("/score", responses=refusals())
    async def score(form: Annotated[ScoreForm, File()]) -> Verdict:
        """Whether a photo is a morph."""
        # A browser sends a file field that was left empty as a nameless, empty file.
        probe = await form.probe.read() if form.probe and (form.probe.filename or form.probe.size) else None
        if (probe is not None) not in names:
            raise HTTPException(409, _no_detector(probe is not None, bool(names)))
        verdict = await queues["score"].ask(ScoreRequest(await form.image.read(), probe))
        monitor.scores.labels(verdict.model).observe(verdict.score)
        return verdict

    @router.post("/morph", response_class=Response, responses={200: MORPH_FILE, **refusals()})
    async def morph(form: Annotated[MorphForm, File()]) -> Response:
        """Morph two portraits. On a CPU, `latent` and `mipgan` take minutes."""
        if not service.morphs:
            raise HTTPException(409, "This service only scores: it was started with --no-morph.")
        if form.method not in METHODS:
            raise HTTPException(422, f"method: Choose from {', '.join(METHODS)}.")
        request = MorphRequest(await form.a.read(), await form.b.read(), form.method, form.alpha, form.distances)
        if service.morphing.method(form.method).resource is not Resource.CORE:
            with queues["generate"].place():
                file = await queues["generate"].ask(request)
        else:
            file = await queues["morph"].ask(request)
        headers = {name: f"{value:.4f}" for name, value in zip(DISTANCES, file.distances, strict=False)}
        return Response(file.png, headers=headers, media_type="image/png")

    @router.get("/info", responses=refusals(401, 403))
    async def info() -> Offer:
        """What this service holds."""
        return Offer(
            version=VERSION,
            single_image=names.get(False),
            differential=names.get(True),
            methods=list(METHODS) if service.morphs else [],
            recogniser=service.morphing.models.recogniser,
            max_megabytes=service.max_megabytes,
        )

    return router


def _no_detector(differential: bool, has_other: bool) -> str:
    kind, example = ("differential", "differential") if differential else ("single-image", "single")
    instead = f" Or send the image {'without' if differential else 'with'} a probe." if has_other else ""
    return (
        f"This service has no {kind} detector. Start it with `--model shipped:{example}`, "
        f"or with a folder from `synmorph train`.{instead}"
    )


async def _bad_field(_: Request, error: RequestValidationError) -> Response:
    """FastAPI's own answer would repeat the input."""
    problems = [f"{problem['loc'][-1]!s:.40}: {_plain(problem)}." for problem in error.errors()[:5]]
    return JSONResponse({"detail": " ".join(problems)}, 422)


def _plain(problem: Mapping[str, str]) -> str:
    return "Send a file, not text" if "Expected UploadFile" in problem["msg"] else problem["msg"]


async def _failure(_: Request, error: SynmorphError) -> Response:
    """What is not the photo's fault is the server's, such as a model file that it cannot get."""
    return JSONResponse({"detail": str(error)}, 422 if isinstance(error, FailureToAcquire) else 503)
