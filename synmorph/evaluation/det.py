"""The detection error trade-off (DET) of a morphing attack detector, and the figures that are read from it.

A higher score means morph, and an image is called a morph at `score >= threshold`. MACER is the share of morphs
called bona fide; BPCER is the share of bona fide images called morphs.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from synmorph.arrays import Floats

Point = NDArray[np.intp]
"""A place on a curve: the number of distinct scores that lie under the threshold."""


@dataclass(frozen=True)
class DetCurve:
    """Both error rates at every threshold, rising, from one that calls everything a morph to one that calls nothing.

    Tied scores move together, and nothing is interpolated. The rate of an empty class is NaN, and so is every figure
    that needs it.
    """

    levels: Floats
    """The distinct scores, rising."""
    macer: Floats
    """A rate for each of the len(levels) + 1 points, as in `bpcer`."""
    bpcer: Floats

    @classmethod
    def from_scores(cls, bonafide: ArrayLike, morph: ArrayLike) -> Self:
        """Make the curve of two classes' scores. NaN scores are left out."""
        classes = [np.asarray(scores, dtype=float) for scores in (bonafide, morph)]
        classes = [np.sort(scores[~np.isnan(scores)]) for scores in classes]
        levels = np.unique(np.concatenate(classes))
        counts = [np.bincount(levels.searchsorted(scores), minlength=len(levels)) for scores in classes]
        passed, missed = (np.cumsum(np.insert(count, 0, 0), dtype=float) for count in counts)
        with np.errstate(invalid="ignore"):
            return cls(levels, missed / missed[-1], (passed[-1] - passed) / passed[-1])

    def eer(self) -> Floats:
        return np.add(*self.rates(self.eer_point())) / 2

    def auc(self) -> Floats:
        """Return the chance that a morph scores above a bona fide image. A tie counts half."""
        return np.where(np.isnan(self.macer[0]), np.nan, 1 - np.trapezoid(self.bpcer, self.macer))

    def bpcer_at_macer(self, limit: float) -> Floats:
        macer, bpcer = self.rates(self.macer_point(limit))
        return np.where(np.isnan(macer), np.nan, bpcer)

    def macer_at_bpcer(self, limit: float) -> Floats:
        macer, bpcer = self.rates(self.bpcer_point(limit))
        return np.where(np.isnan(bpcer), np.nan, macer)

    def eer_point(self) -> Point:
        """Find where the rates are equal, or else the side of their crossing with the smaller sum, as pyeer does."""
        before = _count(self.macer <= self.bpcer) - 1
        (macer, bpcer), after = self.rates(before), self.rates(before + 1)
        return np.where((macer == bpcer) | (macer + bpcer < np.add(*after)), before, before + 1)

    def balanced_point(self) -> Point:
        """Find where the rates are closest. This is the EER threshold that bob.measure carries from dev to test."""
        return np.asarray(np.abs(self.macer - self.bpcer).argmin())

    def macer_point(self, limit: float) -> Point:
        """Find the point of lowest BPCER with MACER <= `limit`."""
        return _count(self.macer <= limit) - 1

    def bpcer_point(self, limit: float) -> Point:
        """Find the point of lowest MACER with BPCER <= `limit`."""
        return _count(self.bpcer > limit)

    def point(self, threshold: float) -> Point:
        return np.asarray(self.levels.searchsorted(threshold))

    def rates(self, point: Point) -> tuple[Floats, Floats]:
        """Return MACER and BPCER at a point."""
        return np.asarray(self.macer[point]), np.asarray(self.bpcer[point])

    def threshold(self, point: Point) -> float:
        """Return the value midway between the scores on either side, which carries best to other data."""
        if point == 0:
            return float(self.levels[0])
        below, above = self.levels[point - 1], self.levels[min(int(point), len(self.levels) - 1)]
        return float(max(below / 2 + above / 2, np.nextafter(below, np.inf)))


def _count(mask: NDArray[np.bool_]) -> Point:
    return np.asarray(np.count_nonzero(mask))
