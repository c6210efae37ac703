"""Score a batch of trials, so that a failure in one changes the answer to no other."""

import functools
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

from synmorph.arrays import Image
from synmorph.detectors.model import Model, ModelInfo, PortableModel, load_model
from synmorph.detectors.scoring.evidence import find_evidence
from synmorph.detectors.scoring.identity import RECOGNISER, IdentityCheck
from synmorph.detectors.scoring.verdicts import Evidence, Score
from synmorph.errors import FailureToAcquire, SynmorphError
from synmorph.faces import locator
from synmorph.faces.acquisition import acquire_face
from synmorph.faces.face import FaceImage
from synmorph.faces.photo import Photo
from synmorph.io.folder import Folder
from synmorph.recognition.catalogue import recogniser_models
from synmorph.toolkit import Toolkit

RECENT = 8  # photos kept in memory within a batch, since a list of trials names each several times

T = TypeVar("T")
R = TypeVar("R")


@dataclass(frozen=True, eq=False, repr=False)  # without a repr, no error message can hold a photo
class NamedPhoto:
    """A photo, or its address in object storage, with the name that messages call it by."""

    photo: Photo
    name: str


@dataclass(frozen=True)
class Trial:
    image: NamedPhoto
    probe: NamedPhoto | None = None
    threshold: float | None = None
    """If it is given, it replaces the model's own."""
    explain: bool = False


class UnusableProbe(FailureToAcquire):
    """It is the probe that gives no face, and not the photo in question."""


class _Prepared(NamedTuple):
    """What is kept of a trial once its photos have left memory."""

    inputs: Any
    threshold: float
    crops: list[Image]
    """The faces of the photo and the probe, for the identity check."""
    evidence: Evidence | None


def models_to_score(info: ModelInfo) -> tuple[str, ...]:
    """Return the names of the store's files that scoring with this detector needs."""
    return (*locator.MODELS, *info.models, *(recogniser_models(RECOGNISER) if info.differential else ()))


class Scorer:
    """A loaded detector. It is not safe to share between threads."""

    def __init__(self, toolkit: Toolkit, model: PortableModel, recent: int = RECENT) -> None:
        self.locator, self.recent = toolkit.face_locator, recent
        self.identity = IdentityCheck(toolkit) if model.info.differential else None
        self.model: Model = load_model(model, self.identity or toolkit)

    def score(self, trials: Iterable[Trial]) -> list[Score | Exception]:
        """Return a score or an error for each trial. A trial is drawn from `trials` only when its turn comes."""
        face_of = functools.lru_cache(self.recent)(self._acquire)
        return finish_together(trials, lambda trial: self._prepare(trial, face_of), self._finish)

    def _prepare(self, trial: Trial, face_of: Callable[[NamedPhoto], FaceImage]) -> _Prepared:
        try:
            probe = face_of(trial.probe) if trial.probe else None
        except FailureToAcquire as failure:
            raise UnusableProbe(str(failure)) from None
        image = face_of(trial.image)
        try:
            inputs = self.model.prepare(image, probe)
        except FailureToAcquire as failure:
            raise FailureToAcquire(f"{trial.image.name}: {failure}") from None
        crops = self.identity.crops(image, probe) if self.identity and probe else []
        threshold = self.model.threshold if trial.threshold is None else trial.threshold
        return _Prepared(inputs, threshold, crops, find_evidence(image) if trial.explain else None)

    def _finish(self, prepared: Sequence[_Prepared]) -> list[Score]:
        scores = self.model.score([one.inputs for one in prepared]).tolist()
        comparisons = self.identity.compare([one.crops for one in prepared]) if self.identity else [None] * len(scores)
        if wrong := [score for score in scores if not 0 <= score <= 1]:
            raise FailureToAcquire(f"{self.model.name} gave {wrong[0]} for this photo, which is no score from 0 to 1.")
        return [
            Score(score, one.threshold, self.model.name, comparison, one.evidence)
            for score, comparison, one in zip(scores, comparisons, prepared, strict=True)
        ]

    def _acquire(self, named: NamedPhoto) -> FaceImage:
        photo = named.photo
        if isinstance(photo, str) and not photo:
            raise FailureToAcquire(f"{named.name} is not named.")
        if isinstance(photo, str) and "://" in photo:
            path, mark, options = photo.partition("?")
            address, _, file = path.rpartition("/")
            try:
                photo = Folder(address + mark + options).read(file)
            except (OSError, SynmorphError) as error:
                raise FailureToAcquire(f"{named.name}: {error}") from error
        return acquire_face(self.locator, photo, named.name)


def finish_together(
    items: Iterable[T], prepare: Callable[[T], Any], finish: Callable[[Sequence[Any]], Sequence[R]]
) -> list[R | Exception]:
    """Prepare each item alone, and finish them in one call. An item that fails gets its error as its result."""
    prepared = [attempt(prepare, item) for item in items]
    ready = [one for one in prepared if not isinstance(one, Exception)]
    finished: Any = attempt(finish, ready) if ready else []
    if isinstance(finished, Exception):
        # The batch does not say which item spoiled it, so each is finished again alone.
        finished = [finished] if len(ready) == 1 else [attempt(lambda one: finish([one])[0], one) for one in ready]
    results = iter(finished)
    return [one if isinstance(one, Exception) else next(results) for one in prepared]


def attempt(work: Callable[[T], R], item: T) -> R | Exception:
    """Return `work(item)`, or the error that it raises."""
    try:
        return work(item)
    except Exception as error:
        error.__cause__ = error.__context__ = None
        return error.with_traceback(None)  # a traceback would keep the decoded photo in memory
