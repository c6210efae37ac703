"""What the endpoints take and give, as OpenAPI shows it."""

import base64
from collections.abc import Sequence
from typing import Any, Self

from fastapi import UploadFile
from pydantic import BaseModel, Field

from synmorph.detectors.scoring.verdicts import Score, Verdict
from synmorph.io.settings import Section, Share
from synmorph.morphing.catalogue import METHODS

DISTANCES = ("X-Distance-A", "X-Distance-B")


class MorphForm(Section):
    a: UploadFile
    """A portrait. Up to alpha 0.5 it gives the background."""
    b: UploadFile
    """Another portrait."""
    method: str = Field(next(iter(METHODS)), json_schema_extra=lambda schema: schema.update(enum=list(METHODS)))
    alpha: Share = 0.5
    """The share of `b`."""
    distances: bool = False
    """Whether to measure the morph's distance to each parent."""


class ScoreForm(Section):
    """Unknown fields are refused: a misspelt `probe` would otherwise go to the other detector."""

    image: UploadFile
    """The photo in question."""
    probe: UploadFile | None = None
    """A live photo of the person. With it, the differential detector answers."""
    threshold: Share | None = None
    """A threshold to use in place of the detector's own."""
    explain: bool = False
    """Whether to add a picture of where the face looks blended."""


class PreviewForm(Section):
    image: UploadFile


class Judgement(BaseModel):
    score: Share = Field(description="Higher means morph. It is not a probability.")
    is_morph: bool = Field(description="True unless the verdict is `bona fide`.")
    verdict: Verdict
    reason: str = Field(description="One plain sentence.")
    threshold: Share = Field(description="A score at or over this means morph.")
    model: str = Field(description="The detector, with its hash.")
    regions: list[str] | None = Field(None, description="With `explain`, the parts of the face that look blended.")
    evidence: str | None = Field(None, description="With `explain`, a PNG that marks those parts, as a data URL.")
    page: int | None = Field(None, description="In a file of several pages, the page that was judged.")

    @classmethod
    def of(cls, score: Score, **more: Any) -> Self:
        return cls(**score.as_dict(), evidence=score.evidence and data_url("image/png", score.evidence.png), **more)


class FailedPage(BaseModel):
    page: int
    error: str


class ScoreAnswer(Judgement):
    """For a file of several pages, this is the judgement of the riskiest page."""

    pages: list[Judgement | FailedPage] | None = Field(None, description="In such a file, the result of each page.")


def page_results(pages: Sequence[Score | Exception]) -> list[Judgement | FailedPage]:
    return [
        Judgement(**one.as_dict(), page=page) if isinstance(one, Score) else FailedPage(page=page, error=str(one))
        for page, one in enumerate(pages, 1)
    ]


def data_url(media_type: str, content: bytes) -> str:
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"


class Preview(BaseModel):
    picture: str = Field(description="A small JPEG of the first page, as a data URL.")
    pages: int
    problem: str | None = Field(description="Why the first page shows no usable face, if it does not.")


class MethodInfo(BaseModel):
    summary: str
    slow: bool = Field(description="Whether it runs networks, which can take minutes on a CPU.")


class ServiceInfo(BaseModel):
    version: str
    single_image: str | None = Field(description="The detector that answers without a probe.")
    differential: str | None = Field(description="The detector that answers with one.")
    error_rates: dict[str, list[str]] = Field(description="For each detector, sentences on how often it errs.")
    caution: str
    evidence_note: str = Field(description="What the picture of `explain` shows, and how often it is right.")
    methods: list[str]
    method_info: dict[str, MethodInfo]
    recogniser: str = Field(description="What measures a morph's distances.")
    max_megabytes: float


class Health(BaseModel):
    status: str = "ok"


class Problem(BaseModel):
    detail: str
    pages: list[Judgement | FailedPage] | None = Field(None, description="If only some pages failed, all results.")


_REFUSALS = {
    400: "The body is no well-formed multipart form.",
    401: "The API key is missing or wrong.",
    403: "The request came from another site's page.",
    408: "The upload was too slow.",
    409: "The service was started without what this request needs.",
    413: "The request is too large, or would need too much memory.",
    422: "A field is wrong, or a photo is unreadable, too large or shows no single face.",
    503: "The queue is full, the time ran out, or a replica was lost or cannot start.",
}


def refusals(*statuses: int) -> dict[int | str, dict[str, Any]]:
    """Describe these refusals for OpenAPI, or all of them if none is named."""
    return {status: {"model": Problem, "description": _REFUSALS[status]} for status in statuses or _REFUSALS}


MORPH_FILE = {
    "description": "The morph, marked as synthetic in its metadata.",
    "content": {"image/png": {}},
    "headers": {name: {"description": "If `distances` was set.", "schema": {"type": "number"}} for name in DISTANCES},
}
