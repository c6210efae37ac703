"""Turn a detector's score into a verdict, with a sentence that gives the reason."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Any, NamedTuple

CAUTION = "A verdict is no proof. It marks a photo for an examiner to look at, and decides nothing about a person."
COLUMNS = ("score", "is_morph", "verdict", "reason", "threshold", "model")
"""The attributes of a `Score` that every result has."""


class Verdict(StrEnum):
    BONA_FIDE = "bona fide"
    MORPH = "morph"
    DIFFERENT_PERSON = "different person"


class Comparison(NamedTuple):
    """A recogniser's distance between the photo and the probe, and the limit up to which it sees one person."""

    distance: float
    limit: float


class Evidence(NamedTuple):
    """The regions of a face that look blended, the strongest first, and a PNG that marks them on the photo."""

    regions: list[str]
    png: bytes


@dataclass(frozen=True, repr=False)  # without a repr, no error message can hold the picture
class Score:
    score: float
    threshold: float
    model: str
    comparison: Comparison | None = None
    evidence: Evidence | None = None

    @property
    def verdict(self) -> Verdict:
        """A morph is made to match its parents, so a probe that does not match at all shows someone else."""
        if self.comparison and self.comparison.distance > self.comparison.limit:
            return Verdict.DIFFERENT_PERSON
        return Verdict.MORPH if self.score >= self.threshold else Verdict.BONA_FIDE

    @property
    def is_morph(self) -> bool:
        return self.verdict is not Verdict.BONA_FIDE

    @property
    def reason(self) -> str:
        if self.comparison and self.verdict is Verdict.DIFFERENT_PERSON:
            distance, limit = _told_apart(*self.comparison)
            return (
                f"The photo and the probe are not the same person: their face distance is {distance}, "
                f"and two photos of one person are seldom more than {limit} apart."
            )
        score, threshold = _told_apart(self.score, self.threshold)
        if self.is_morph:
            match, finding, side = "resembles the probe, but ", "shows signs of morphing", "reaches"
        else:
            match, finding, side = "matches the probe and ", "shows no clear sign of morphing", "is under"
        finding = match + finding if self.comparison else finding
        return f"The photo {finding}: its score of {score} {side} the threshold of {threshold}."

    def as_dict(self) -> dict[str, Any]:
        """Return the `COLUMNS` as plain values, and the `regions` if evidence was asked for."""
        values = {name: getattr(self, name) for name in COLUMNS} | {"verdict": self.verdict.value}
        return values | ({"regions": self.evidence.regions} if self.evidence else {})


def _told_apart(a: float, b: float) -> tuple[str, str]:
    """Write two numbers with as few decimals as show which is the larger."""
    decimals = next((count for count in range(2, 9) if round(a, count) != round(b, count)), 2)
    return f"{a:.{decimals}f}", f"{b:.{decimals}f}"
