"""The settings of the HTTP service."""

import os
from collections.abc import Mapping
from typing import Annotated, Any, Self

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from synmorph.config.build import Config
from synmorph.errors import SynmorphError
from synmorph.io.settings import Names, Section, Share, merge, validate

API_KEY = "SYNMORPH_API_KEY"


class Lane(Section):
    """One deployment, and the requests that wait for it."""

    min_replicas: NonNegativeInt = 1
    max_replicas: PositiveInt = min(os.cpu_count() or 1, 8)
    gpus: Share = 0
    """For each replica, beside its one core."""
    batch: PositiveInt
    """A replica takes up to this many of the requests that are waiting. It never waits for more."""
    queue: PositiveInt
    """Requests in hand at once. One more is answered with 503."""
    timeout_s: PositiveFloat = 30

    @model_validator(mode="after")
    def _replicas_fit(self) -> Self:
        if self.min_replicas > self.max_replicas:
            raise ValueError(f"min_replicas is more than max_replicas, which is {self.max_replicas}")
        return self


class Service(Section):
    models: Names[str] = ("shipped:single", "shipped:differential")
    """Folders of trained detectors: at most one single-image and one differential."""
    morphs: bool = True
    score: Lane = Lane(batch=8, queue=32)
    morph: Lane = Lane(batch=2, queue=16)
    generate: Lane = Lane(min_replicas=0, max_replicas=1, batch=1, queue=2, timeout_s=600)
    """For `latent` and `mipgan`, which would hold up the landmark morphs for minutes."""
    max_megabytes: Annotated[float, Field(gt=0, le=1000)] = 32
    """Of one request."""
    upload_timeout_s: PositiveFloat = 30
    morphing: Config = Config()
    """A build's settings, of which `models`, `morphs` and `seed` bear on a morph."""

    @property
    def lanes(self) -> dict[str, Lane]:
        """Those in use."""
        scoring = {"score": self.score} if self.models else {}
        return scoring | ({"morph": self.morph, "generate": self.generate} if self.morphs else {})


def load_service(*layers: Mapping[str, Any]) -> Service:
    """Later layers win."""
    service = validate(Service, merge(Service().model_dump(), *layers))
    if not service.lanes:
        raise SynmorphError("With --no-morph and an empty list of models there is nothing to serve.")
    return service
