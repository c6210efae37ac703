"""Decide how far apart identities must be."""

from dataclasses import dataclass

from synmorph.arrays import Floats
from synmorph.errors import SynmorphError
from synmorph.identities.settings import Identities
from synmorph.recognition.operating_points import read_thresholds
from synmorph.recognition.protocol import unit
from synmorph.toolkit import Toolkit


class UnreachableDiversity(SynmorphError):
    """The settings can never give a set of identities."""


@dataclass(frozen=True)
class KnownFaces:
    """The nearest of the faces that a candidate must keep away from."""

    embeddings: Floats
    """Each has unit length."""
    min_distance: float

    def has_room_for(self, embedding: Floats) -> bool:
        return bool(1 - (self.embeddings @ unit(embedding)).max() >= self.min_distance)


def least_distance(toolkit: Toolkit, name: str, settings: Identities) -> float:
    """Return the cosine distance that identities must keep on the named recogniser."""
    from synmorph.recognition.network import RecognitionNetwork  # a driver never waits for torch

    recogniser, threshold = toolkit.recogniser(name), read_thresholds().get(name)
    if settings.steering and not isinstance(recogniser, RecognitionNetwork):
        raise UnreachableDiversity(f"Steering needs gradients, and {name} gives none. Set identities.steering=0.")
    if settings.distinct and threshold and recogniser.metric == "cosine":
        return max(settings.min_distance, threshold.distance)
    return settings.min_distance
