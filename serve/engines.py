"""The work behind the endpoints, a batch at a time. No request's failure touches another's answer."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from pydantic import BaseModel, Field

from synmorph.arrays import Image
from synmorph.detectors.model import ModelInfo, load_model, read_model_info
from synmorph.errors import SynmorphError
from synmorph.faces.acquisition import acquire
from synmorph.io.png import encode_png
from synmorph.io.settings import Share
from synmorph.morphing.method import ParentPair
from synmorph.recognition.protocol import distance
from synmorph.serve.settings import Service
from synmorph.toolkit import Toolkit

Q = TypeVar("Q")
A = TypeVar("A")


@dataclass(frozen=True, repr=False)  # no repr, so that no error message can hold a photo
class ScoreRequest:
    image: bytes
    probe: bytes | None = None


@dataclass(frozen=True, repr=False)
class MorphRequest:
    a: bytes
    b: bytes
    method: str
    alpha: float
    distances: bool = False


class Verdict(BaseModel):
    score: Share = Field(description="Higher means morph.")
    is_morph: bool = Field(description="Whether the score is at or over the threshold.")
    threshold: Share
    model: str = Field(description="The detector, with its hash.")


@dataclass(frozen=True, repr=False)
class MorphFile:
    png: bytes
    distances: list[float]
    """To `a` and to `b`, if they were asked for."""


class Engine(Generic[Q, A]):
    """Not safe to share between threads."""

    def __init__(self, toolkit: Toolkit, service: Service) -> None:
        self.toolkit, self.service = toolkit, service
        _ = toolkit.face_locator  # loaded before the first request

    def prepare(self, request: Q) -> tuple[Hashable, Any]:
        """The work on one request alone, and which others it can be finished with."""
        raise NotImplementedError

    def finish(self, group: Any, prepared: list[Any]) -> list[A]:
        raise NotImplementedError

    def answer(self, requests: Sequence[Q]) -> list[A | Exception]:
        answers: dict[int, A | Exception] = {}
        groups = defaultdict[Hashable, dict[int, Any]](dict)
        for place, request in enumerate(requests):
            try:
                group, prepared = self.prepare(request)
                groups[group][place] = prepared
            except Exception as error:
                answers[place] = error
        for group, members in groups.items():
            answers.update(zip(members, self._finish_apart(group, list(members.values())), strict=True))
        return [answers[place] for place in range(len(requests))]

    def _finish_apart(self, group: Hashable, prepared: list[Any]) -> Sequence[A | Exception]:
        """Together if that works, and else one by one."""
        try:
            return self.finish(group, prepared)
        except Exception as error:
            return [error] if len(prepared) == 1 else [self._finish_apart(group, [one])[0] for one in prepared]


class Scorer(Engine[ScoreRequest, Verdict]):
    def __init__(self, toolkit: Toolkit, service: Service) -> None:
        super().__init__(toolkit, service)
        self.models = {model.differential: model for model in (load_model(at, toolkit) for at in service.models)}

    def prepare(self, request: ScoreRequest) -> tuple[bool, Any]:
        image = acquire(self.toolkit.face_locator, request.image, "The image")
        probe = None if request.probe is None else acquire(self.toolkit.face_locator, request.probe, "The probe")
        return probe is not None, self.models[probe is not None].prepare(image, probe)

    def finish(self, differential: bool, prepared: list[Any]) -> list[Verdict]:
        model = self.models[differential]
        return [
            Verdict(score=score, is_morph=score >= model.threshold, threshold=model.threshold, model=model.name)
            for score in model.score(prepared).tolist()
        ]


class Morpher(Engine[MorphRequest, MorphFile]):
    def prepare(self, request: MorphRequest) -> tuple[tuple[str, bool], ParentPair]:
        a, b = (
            acquire(self.toolkit.face_locator, request.a, "The first photo"),
            acquire(self.toolkit.face_locator, request.b, "The second photo"),
        )
        return (request.method, request.distances), ParentPair(a, b, request.alpha, self.service.morphing.seed)

    def finish(self, group: tuple[str, bool], pairs: list[ParentPair]) -> list[MorphFile]:
        method, measured = group
        morpher = self.service.morphing.photo_morpher(method)
        mark = morpher.method.source_type
        return [
            MorphFile(encode_png(morph.image, mark), self._distances(morph.image, pair) if measured else [])
            for morph, pair in zip(morpher.morph(self.toolkit, pairs), pairs, strict=True)
        ]

    def _distances(self, image: Image, pair: ParentPair) -> list[float]:
        recogniser = self.toolkit.recogniser(self.service.morphing.models.recogniser)
        faces = [acquire(self.toolkit.face_locator, image, "The morph"), pair.a, pair.b]
        embeddings = recogniser.embed([recogniser.crop(one.image, one.face) for one in faces])
        return distance(embeddings[0], embeddings[1:], recogniser.metric).clip(0).tolist()


ENGINES: dict[str, type[Engine[Any, Any]]] = {"score": Scorer, "morph": Morpher, "generate": Morpher}
"""By lane."""


def detectors_of(service: Service) -> dict[bool, ModelInfo]:
    """By whether they are differential. Their folders are checked, and nothing is loaded."""
    detectors: dict[bool, ModelInfo] = {}
    for info in map(read_model_info, service.models):
        if other := detectors.get(info.differential):
            raise SynmorphError(
                f"{other.name} and {info.name} are of one kind. "
                "A service holds at most one single-image detector and one differential detector."
            )
        detectors[info.differential] = info
    return detectors
