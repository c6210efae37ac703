"""The work behind the endpoints, a batch at a time. No request's failure touches another's answer."""

import io
import threading
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import PIL.Image

from synmorph.arrays import Image
from synmorph.detectors.scoring.listing import list_pages
from synmorph.detectors.scoring.scorer import NamedPhoto, Scorer, Trial, UnusableProbe, attempt, finish_together
from synmorph.detectors.scoring.verdicts import Score
from synmorph.errors import FailureToAcquire, SynmorphError
from synmorph.faces.acquisition import WORKING_PIXELS, acquire, naming_failure
from synmorph.faces.photo import pages_of, read_reduced
from synmorph.io.png import encode_png
from synmorph.morphing.method import ParentPair
from synmorph.recognition.protocol import distance
from synmorph.runtime.executor import Resource
from synmorph.serve.settings import Service
from synmorph.toolkit import Toolkit

MAX_PAGES = 16
PREVIEW_SIDE = 640


# These classes have no repr, so that no error message can hold a photo.
@dataclass(frozen=True, repr=False)
class ScoreRequest:
    image: bytes
    probe: bytes | None = None
    threshold: float | None = None
    explain: bool = False


@dataclass(frozen=True, repr=False)
class MorphRequest:
    a: bytes
    b: bytes
    method: str
    alpha: float
    distances: bool = False


@dataclass(frozen=True, repr=False)
class PreviewRequest:
    image: bytes


@dataclass(frozen=True, repr=False)
class MorphFile:
    png: bytes
    distances: list[float]
    """The distances to `a` and to `b`, if they were asked for."""


@dataclass(frozen=True, repr=False)
class PreviewFile:
    jpeg: bytes
    pages: int
    problem: str | None


class Abandoned(SynmorphError):
    """Nobody waits for this answer any longer."""


@dataclass(frozen=True, repr=False, eq=False)
class Job:
    """A request in a replica. Another thread sets `abandoned` when its client has left or its time has run out."""

    request: Any
    abandoned: threading.Event = field(default_factory=threading.Event)


class Engine:
    """It holds a replica's models, and is not safe to share between threads."""

    def __init__(self, toolkit: Toolkit, service: Service) -> None:
        self.toolkit, self.service, self.locator = toolkit, service, toolkit.face_locator

    def answer(self, jobs: Sequence[Job]) -> list[Any]:
        """Return an answer or an error for each job."""
        groups = defaultdict[Hashable, list[Job]](list)
        answers: dict[Job, Any] = {}
        for job in jobs:
            if isinstance(job.request, PreviewRequest):
                answers[job] = attempt(self._preview, job)
            else:
                groups[self.group_of(job.request)].append(job)
        for group, members in groups.items():
            answers.update(zip(members, self.answer_group(group, members), strict=True))
        return [answers[job] for job in jobs]

    def group_of(self, request: Any) -> Hashable:
        """Return a key that is equal for requests that can be worked on together."""
        raise NotImplementedError

    def answer_group(self, group: Any, jobs: Sequence[Job]) -> Sequence[Any]:
        raise NotImplementedError

    def _preview(self, job: Job) -> PreviewFile:
        _stop_if_abandoned(job)
        pages = pages_of(job.request.image)
        with naming_failure("The file"):
            image, _ = read_reduced(pages[0], WORKING_PIXELS)
        found = attempt(self.locator.find, image)
        (picture := PIL.Image.fromarray(image)).thumbnail((PREVIEW_SIDE, PREVIEW_SIDE))
        picture.save(jpeg := io.BytesIO(), "JPEG", quality=90)
        problem = f"{str(found)[0].upper()}{str(found)[1:]}." if isinstance(found, FailureToAcquire) else None
        return PreviewFile(jpeg.getvalue(), len(pages), problem)


class Scoring(Engine):
    """Its answer to a request is a score or a failure for each page of the image."""

    def __init__(self, toolkit: Toolkit, service: Service) -> None:
        super().__init__(toolkit, service)
        self.scorers = {kind: Scorer(toolkit, model, recent=2) for kind, model in service.detectors.items()}

    def group_of(self, request: ScoreRequest) -> bool:
        return request.probe is not None

    def answer_group(self, differential: bool, jobs: Sequence[Job]) -> list[list[Score | Exception] | Exception]:
        owners: list[int] = []
        refusals: dict[int, Exception] = {}

        def trials() -> Iterator[Trial]:
            for place, job in enumerate(jobs):
                try:
                    for trial in _trials_of(job.request):
                        _stop_if_abandoned(job)
                        owners.append(place)
                        yield trial
                except SynmorphError as refusal:
                    refusals[place] = refusal

        pages: list[list[Score | Exception]] = [[] for _ in jobs]
        for answer, place in zip(self.scorers[differential].score(trials()), owners, strict=True):
            pages[place].append(answer)
            if isinstance(answer, UnusableProbe) or not isinstance(answer, Score | FailureToAcquire):
                refusals[place] = answer
        return [refusals.get(place, answers) for place, answers in enumerate(pages)]


def _trials_of(request: ScoreRequest) -> list[Trial]:
    pages = list_pages(request.image, "The image")
    if len(pages) > MAX_PAGES:
        raise FailureToAcquire(f"The image has {len(pages):,} pages, and a request may have at most {MAX_PAGES}.")
    probe = None if request.probe is None else NamedPhoto(request.probe, "The probe")
    return [Trial(page.named, probe, request.threshold, request.explain) for page in pages]


class Morphing(Engine):
    def group_of(self, request: MorphRequest) -> tuple[str, bool]:
        return request.method, request.distances

    def answer_group(self, group: tuple[str, bool], jobs: Sequence[Job]) -> list[MorphFile | Exception]:
        method, measured = group
        morpher = self.service.morphing.photo_morpher(method)

        def finish(pairs: Sequence[ParentPair]) -> list[MorphFile]:
            _stop_if_abandoned(*jobs)
            return [
                MorphFile(
                    encode_png(morph.image, morpher.method.source_type),
                    self._distances(morph.image, pair) if measured else [],
                )
                for morph, pair in zip(morpher.morph(self.toolkit, pairs), pairs, strict=True)
            ]

        if morpher.method.resource is Resource.CORE:
            return finish_together(jobs, self._parents, finish)
        from torch.optim.optimizer import register_optimizer_step_pre_hook

        # A slow method spends its time in gradient descent, so this stops any such method within one step.
        with register_optimizer_step_pre_hook(lambda *_: _stop_if_abandoned(*jobs)):
            return finish_together(jobs, self._parents, finish)

    def _parents(self, job: Job) -> ParentPair:
        _stop_if_abandoned(job)
        request, limit = job.request, self.service.morph_megapixels * 1e6
        a = acquire(self.locator, request.a, "The first photo", limit)
        b = acquire(self.locator, request.b, "The second photo", limit)
        return ParentPair(a, b, request.alpha, self.service.morphing.seed)

    def _distances(self, image: Image, pair: ParentPair) -> list[float]:
        recogniser = self.toolkit.recogniser(self.service.morphing.models.recogniser)
        faces = [acquire(self.locator, image, "The morph"), pair.a, pair.b]
        embeddings = recogniser.embed([recogniser.crop(one.image, one.face) for one in faces])
        return distance(embeddings[0], embeddings[1:], recogniser.metric).clip(0).tolist()


ENGINES: dict[str, Callable[[Toolkit, Service], Engine]] = {"score": Scoring, "morph": Morphing, "generate": Morphing}
"""The keys are the lanes' names."""


def _stop_if_abandoned(*jobs: Job) -> None:
    if all(job.abandoned.is_set() for job in jobs):
        raise Abandoned("The request was abandoned.")
