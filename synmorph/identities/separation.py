"""How far apart identities must be, and which real people they must not resemble."""

from dataclasses import dataclass
from pathlib import Path

from synmorph.arrays import Floats
from synmorph.config.build import Config
from synmorph.errors import FailureToAcquire, SynmorphError
from synmorph.faces.acquisition import acquire
from synmorph.faces.photo import photos_in
from synmorph.recognition.operating_points import read_thresholds
from synmorph.recognition.protocol import unit
from synmorph.toolkit import Toolkit


class UnreachableDiversity(SynmorphError):
    """The settings can never give a set of identities, so there is nothing to resume."""


@dataclass(frozen=True)
class KnownFaces:
    """The faces that a candidate must keep its distance from."""

    embeddings: Floats
    """Of unit length."""
    min_distance: float

    def has_room_for(self, embedding: Floats) -> bool:
        return bool(1 - (self.embeddings @ unit(embedding)).max() >= self.min_distance)


def separation(toolkit: Toolkit, config: Config) -> tuple[float, list[Floats]]:
    """The least cosine distance, and the embedding of each photo in `identities.avoid`."""
    settings, recogniser = config.identities, toolkit.recogniser(config.models.recogniser)
    threshold = read_thresholds().get(config.models.recogniser)
    least = settings.min_distance
    if settings.distinct and threshold and recogniser.metric == "cosine":
        least = max(least, threshold.distance)
    avoided = []
    for file in photos_in(Path(settings.avoid)) if settings.avoid else ():
        try:
            photo = acquire(toolkit.face_locator, file, str(file))
        except FailureToAcquire as failure:  # passing over it would leave that person unprotected
            raise UnreachableDiversity(f"In identities.avoid, {failure} Mend or remove that photo.") from failure
        avoided.append(recogniser.embed([recogniser.crop(photo.image, photo.face)])[0])
    return least, avoided
