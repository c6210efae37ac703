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

    Tied scores move together, and nothing is interpolated. The rates may have a leading axis of bootstrap
    resamples. The rate of an empty class is NaN, and so is every figure that needs it.
    """

    levels: Floats
    """The distinct scores, rising."""
    macer: Floats
    """(..., len(levels) + 1), as is `bpcer`."""
    bpcer: Floats

    @classmethod
    def from_scores(cls, bonafide: ArrayLike, morph: ArrayLike) -> Self:
        """NaN scores are left out."""
        classes = [np.asarray(scores, dtype=float) for scores in (bonafide, morph)]
        classes = [np.sort(scores[~np.isnan(scores)]) for scores in classes]
        levels = np.unique(np.concatenate(classes))
        counts = [np.bincount(levels.searchsorted(scores), minlength=len(levels)) for scores in classes]
        return cls.from_counts(levels, *counts)

    @classmethod
    def from_counts(cls, levels: Floats, bonafide: NDArray, morph: NDArray) -> Self:
        """From the number of images of each class at each level, (..., len(levels))."""
        passed, missed = (np.cumsum(np.insert(n, 0, 0, axis=-1), axis=-1, dtype=float) for n in (bonafide, morph))
        with np.errstate(invalid="ignore"):
            return cls(levels, missed / missed[..., -1:], (passed[..., -1:] - passed) / passed[..., -1:])

    def eer(self) -> Floats:
        return np.add(*self.rates(self.eer_point())) / 2

    def auc(self) -> Floats:
        """The chance that a morph scores above a bona fide image. A tie counts half."""
        return np.where(np.isnan(self.macer[..., 0]), np.nan, 1 - np.trapezoid(self.bpcer, self.macer))

    def bpcer_at_macer(self, limit: float) -> Floats:
        macer, bpcer = self.rates(self.macer_point(limit))
        return np.where(np.isnan(macer), np.nan, bpcer)

    def macer_at_bpcer(self, limit: float) -> Floats:
        macer, bpcer = self.rates(self.bpcer_point(limit))
        return np.where(np.isnan(bpcer), np.nan, macer)

    def eer_point(self) -> Point:
        """Where the rates are equal, or else the side of their crossing with the smaller sum (FVC2000, pyeer)."""
        before = _count(self.macer <= self.bpcer) - 1
        (macer, bpcer), after = self.rates(before), self.rates(before + 1)
        return np.where((macer == bpcer) | (macer + bpcer < np.add(*after)), before, before + 1)

    def balanced_point(self) -> Point:
        """Where the rates are closest: the EER threshold that bob.measure carries from dev to test."""
        return np.asarray(np.abs(self.macer - self.bpcer).argmin(axis=-1))

    def macer_point(self, limit: float) -> Point:
        """The lowest BPCER with MACER <= `limit`."""
        return _count(self.macer <= limit) - 1

    def bpcer_point(self, limit: float) -> Point:
        """The lowest MACER with BPCER <= `limit`."""
        return _count(self.bpcer > limit)

    def point(self, threshold: float) -> Point:
        return np.full(self.macer.shape[:-1], self.levels.searchsorted(threshold))

    def rates(self, point: Point) -> tuple[Floats, Floats]:
        """MACER and BPCER."""
        index = np.expand_dims(point, -1)
        return np.take_along_axis(self.macer, index, -1)[..., 0], np.take_along_axis(self.bpcer, index, -1)[..., 0]

    def threshold(self, point: Point) -> float:
        """Midway between the scores on either side, which leaves the most room when it is carried to other data."""
        if point == 0:
            return float(self.levels[0])
        below, above = self.levels[point - 1], self.levels[min(int(point), len(self.levels) - 1)]
        return float(max(below / 2 + above / 2, np.nextafter(below, np.inf)))


def _count(mask: NDArray[np.bool_]) -> Point:
    return np.asarray(np.count_nonzero(mask, axis=-1))
