"""What the endpoints take and give, as OpenAPI shows it."""

from typing import Any

from fastapi import UploadFile
from pydantic import BaseModel, Field

from synmorph.io.settings import Section, Share
from synmorph.morphing.catalogue import METHODS

DISTANCES = ("X-Distance-A", "X-Distance-B")


class MorphForm(Section):
    a: UploadFile
    """A portrait. Up to alpha 0.5 it gives the background."""
    b: UploadFile
    """Another portrait."""
    method: str = Field("ubo", json_schema_extra={"enum": list(METHODS)})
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


class Offer(BaseModel):
    version: str
    single_image: str | None = Field(description="The detector that answers without a probe.")
    differential: str | None = Field(description="The detector that answers with one.")
    methods: list[str]
    recogniser: str = Field(description="What measures a morph's distances.")
    max_megabytes: float


class Health(BaseModel):
    status: str = "ok"


class Problem(BaseModel):
    detail: str


_REFUSALS = {
    400: "The body is no well-formed multipart form.",
    401: "The API key is missing or wrong.",
    403: "The request came from another site's page.",
    408: "The upload was too slow.",
    409: "The service was started without what this request needs.",
    413: "The request is too large.",
    422: "A field is wrong, or a photo is unreadable, too large or shows no single face.",
    503: "The queue is full, the time ran out or a replica was lost.",
}


def refusals(*statuses: int) -> dict[int | str, dict[str, Any]]:
    """All of them, if none is named."""
    return {status: {"model": Problem, "description": _REFUSALS[status]} for status in statuses or _REFUSALS}


MORPH_FILE = {
    "description": "The morph, marked as synthetic in its metadata.",
    "content": {"image/png": {}},
    "headers": {name: {"description": "If `distances` was set.", "schema": {"type": "number"}} for name in DISTANCES},
}
