"""The settings of the HTTP service."""

import os
from collections.abc import Mapping
from functools import cached_property
from typing import Annotated, Any, Self

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from synmorph.config.build import Config
from synmorph.detectors.model import PortableModel, portable_model
from synmorph.errors import SynmorphError
from synmorph.faces.acquisition import WORKING_PIXELS
from synmorph.io.settings import Names, Section, Share, merge, validate

API_KEY = "SYNMORPH_API_KEY"


class Lane(Section):
    """A lane is one deployment, together with the queue of requests that wait for it."""

    min_replicas: NonNegativeInt = 1
    max_replicas: PositiveInt = min(os.cpu_count() or 1, 8)
    gpus: Share = 0
    """The share of a GPU that each replica takes, beside its one core."""
    batch: PositiveInt
    """A replica takes up to this many of the requests that are waiting. It never waits for more."""
    queue: PositiveInt
    """How many requests the lane holds at once. One more is answered with 503."""
    timeout_s: PositiveFloat = 30

    @model_validator(mode="after")
    def _replicas_fit(self) -> Self:
        if self.min_replicas > self.max_replicas:
            raise ValueError(f"min_replicas is more than max_replicas, which is {self.max_replicas}")
        return self


class Service(Section):
    models: Names[str] = ("shipped:single", "shipped:differential")
    """The detectors, as `--model` names them: at most one single-image and one differential."""
    morphs: bool = True
    score: Lane = Lane(batch=8, queue=32)
    morph: Lane = Lane(batch=1, queue=16)
    generate: Lane = Lane(min_replicas=0, max_replicas=1, batch=1, queue=2, timeout_s=600)
    """The lane for morph methods that run networks, which would hold up the others for minutes."""
    max_megabytes: Annotated[float, Field(gt=0, le=1000)] = 32
    """The size limit of one request."""
    upload_megabytes: PositiveFloat = 96
    """How much all large uploads may hold together. One more is answered with 503."""
    work_megabytes: PositiveFloat = 1024
    """How much memory the work on large photos may take, over all replicas. Further requests wait for their turn."""
    morph_megapixels: PositiveFloat = WORKING_PIXELS / 1e6
    """A larger photo is halved until it fits, before it is morphed."""
    upload_timeout_s: PositiveFloat = 30
    idle_timeout_s: PositiveFloat = 5
    """A connection that neither completes a request's headers nor reads its answer is closed after up to twice this."""
    morphing: Config = Config()
    """A build's settings, of which `models`, `morphs` and `seed` bear on a morph."""

    @property
    def lanes(self) -> dict[str, Lane]:
        """The lanes that are in use, by name."""
        scoring = {"score": self.score} if self.models else {}
        return scoring | ({"morph": self.morph, "generate": self.generate} if self.morphs else {})

    @cached_property
    def detectors(self) -> dict[bool, PortableModel]:
        """The detectors, by whether they are differential. Once read, they travel to the replicas with the settings."""
        detectors: dict[bool, PortableModel] = {}
        for model in map(portable_model, self.models):
            if other := detectors.get(model.info.differential):
                raise SynmorphError(
                    f"{other.info.name} and {model.info.name} are of one kind. "
                    "A service holds at most one single-image detector and one differential detector."
                )
            detectors[model.info.differential] = model
        return detectors


def load_service(*layers: Mapping[str, Any]) -> Service:
    """Lay settings over the defaults, with later layers winning, and read the detectors."""
    service = validate(Service, merge(Service().model_dump(), *layers))
    if not (service.detectors or service.morphs):
        raise SynmorphError("With --no-morph and an empty list of models there is nothing to serve.")
    return service
