"""The endpoints that do work: scoring, morphing and previews."""

import asyncio
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from typing import Annotated, Any

from fastapi import APIRouter, File, HTTPException, Request, Response, UploadFile
from fastapi.responses import JSONResponse

from synmorph.detectors.scoring.verdicts import Score
from synmorph.faces.acquisition import WORKING_PIXELS
from synmorph.serve import schemas
from synmorph.serve.engines import MorphRequest, PreviewRequest, ScoreRequest
from synmorph.serve.memory import MORPHING, SCORING, WorkBudget, estimate_cost
from synmorph.serve.monitoring import Monitor
from synmorph.serve.queues import Queue
from synmorph.serve.schemas import refusals
from synmorph.serve.settings import Service

CLIENT_LEFT = 499  # nginx's status for a request that its client abandoned. Only the metrics see it.


def lanes_by_path(service: Service) -> dict[str, str]:
    """Return the lane in which each endpoint's requests take a place. A preview takes the first that there is."""
    return {"/v1/score": "score", "/v1/morph": "morph", "/v1/preview": next(iter(service.lanes))}


def work_routes(
    service: Service, info: schemas.ServiceInfo, queues: Mapping[str, Queue], budget: WorkBudget, monitor: Monitor
) -> APIRouter:
    router = APIRouter(prefix="/v1")

    async def cost_of(files: Sequence[bytes], max_pixels: float, working: int) -> int:
        budget.check(cost := await asyncio.to_thread(estimate_cost, files, max_pixels, working))
        return cost

    @router.post("/score", response_model=schemas.ScoreAnswer, response_model_exclude_none=True, responses=refusals())
    async def score(form: Annotated[schemas.ScoreForm, File()], client: Request) -> schemas.ScoreAnswer | Response:
        """Judge whether a photo is a morph. A verdict is no proof: see the error rates above."""
        # A browser sends a file field that was left empty as a nameless, empty file.
        probe = await _take(form.probe) if form.probe and (form.probe.filename or form.probe.size) else None
        if (probe is not None) not in service.detectors:
            raise HTTPException(409, _no_detector(probe is not None, bool(service.detectors)))
        request = ScoreRequest(await _take(form.image), probe, form.threshold, form.explain)
        cost = await cost_of([request.image, probe or b""], WORKING_PIXELS, SCORING)
        pages = await _ask(queues["score"], request, cost, client)
        for page in pages:
            if isinstance(page, Score):
                monitor.scores.labels(page.model).observe(page.score)
        return _score_answer(pages)

    @router.post("/morph", response_class=Response, responses={200: schemas.MORPH_FILE, **refusals()})
    async def morph(form: Annotated[schemas.MorphForm, File()], client: Request) -> Response:
        """Morph two portraits. `/v1/info` explains the methods, and says which are slow."""
        if not service.morphs:
            raise HTTPException(409, "This service only scores: it was started with --no-morph.")
        if form.method not in info.methods:
            raise HTTPException(422, f"method: Choose from {', '.join(info.methods)}.")
        request = MorphRequest(await _take(form.a), await _take(form.b), form.method, form.alpha, form.distances)
        cost = await cost_of([request.a, request.b], service.morph_megapixels * 1e6, MORPHING)
        slow = info.method_info[form.method].slow
        with queues["generate"].place() if slow else nullcontext():
            file = await _ask(queues["generate" if slow else "morph"], request, cost, client)
        headers = {name: f"{value:.4f}" for name, value in zip(schemas.DISTANCES, file.distances, strict=False)}
        return Response(file.png, headers=headers, media_type="image/png")

    @router.post("/preview", responses=refusals())
    async def preview(form: Annotated[schemas.PreviewForm, File()], client: Request) -> schemas.Preview:
        """Show a file as the service reads it, and say whether it holds a usable face."""
        request = PreviewRequest(await _take(form.image))
        cost = await cost_of([request.image], WORKING_PIXELS, SCORING)
        file = await _ask(queues[lanes_by_path(service)["/v1/preview"]], request, cost, client)
        return schemas.Preview(
            picture=schemas.data_url("image/jpeg", file.jpeg), pages=file.pages, problem=file.problem
        )

    @router.get("/info", responses=refusals(401, 403))
    async def service_info() -> schemas.ServiceInfo:
        """List the detectors with their error rates, the morph methods and the size limit."""
        return info

    return router


async def _take(upload: UploadFile) -> bytes:
    """Read an upload, and free the form's own copy."""
    content = await upload.read()
    await upload.close()
    return content


async def _ask(queue: Queue, request: Any, cost: int, client: Request) -> Any:
    """Wait for the answer, but abandon the request as soon as the client leaves."""
    # The body has been read, so the only message that can still come is that of a disconnection.
    answer, left = asyncio.create_task(queue.ask(request, cost)), asyncio.ensure_future(client.receive())
    try:
        await asyncio.wait([answer, left], return_when=asyncio.FIRST_COMPLETED)
        if not answer.done():
            raise HTTPException(CLIENT_LEFT, "The client has left.")
        return answer.result()
    finally:
        answer.cancel()
        left.cancel()
        del answer  # its error refers to this frame, and the cycle would keep the photos in memory


def _score_answer(pages: Sequence[Score | Exception]) -> schemas.ScoreAnswer | Response:
    """The riskiest page stands for the file. A file is never cleared while one of its pages could not be judged."""
    scores = {number: page for number, page in enumerate(pages, 1) if isinstance(page, Score)}
    results = schemas.page_results(pages) if len(pages) > 1 else None
    failures = [page for page in pages if not isinstance(page, Score)]
    if failures and not any(score.is_morph for score in scores.values()):
        problem = schemas.Problem(detail=" ".join(map(str, failures)), pages=results)
        return JSONResponse(problem.model_dump(exclude_none=True), 422)
    riskiest = max(scores, key=lambda number: (scores[number].is_morph, scores[number].score))
    return schemas.ScoreAnswer.of(scores[riskiest], page=riskiest if results else None, pages=results)


def _no_detector(differential: bool, has_other: bool) -> str:
    kind, example = ("differential", "differential") if differential else ("single-image", "single")
    instead = f" Or send the image {'without' if differential else 'with'} a probe." if has_other else ""
    return (
        f"This service has no {kind} detector. Start it with `--model shipped:{example}`, "
        f"or with a folder from `synmorph train`.{instead}"
    )
