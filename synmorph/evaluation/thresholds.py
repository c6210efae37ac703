"""A face recogniser's threshold at a target false match rate (FMR), and the rule by which it is applied."""

from dataclasses import dataclass
from fractions import Fraction

import numpy as np
from numpy.typing import ArrayLike, NDArray

from synmorph.errors import SynmorphError

_ENOUGH_ERRORS = 30  # the "rule of 30": the true rate then lies within about 30% of the measured one


@dataclass(frozen=True)
class FmrThreshold:
    threshold: float
    is_similarity: bool
    target_fmr: float
    fmr: float
    """The false match rate that the threshold gives on the pairs that it came from. It never exceeds the target."""
    pairs: int
    too_few_pairs: bool
    """Fewer than 30 false matches are expected at the target, so the threshold is a rough one."""


def matches(scores: ArrayLike, threshold: float, *, is_similarity: bool) -> NDArray[np.bool_]:
    """A score equal to the threshold is no match, and neither is NaN."""
    scores = np.asarray(scores, dtype=float)  # in float32, the threshold itself would be rounded
    return scores > threshold if is_similarity else scores < threshold


def fmr_threshold(non_mated: ArrayLike, target_fmr: float = 0.001, *, is_similarity: bool) -> FmrThreshold:
    """Find the loosest threshold at which at most `target_fmr` of the non-mated scores match. NaN is left out."""
    if not 0 < target_fmr < 1:
        raise SynmorphError(f"The false match rate must be a fraction between 0 and 1, not {target_fmr}.")
    scores = np.asarray(non_mated, dtype=float)
    scores = scores[~np.isnan(scores)]
    if not len(scores):
        raise SynmorphError("There are no non-mated scores to set a threshold from: that takes two or more people.")
    allowed = int(Fraction(str(target_fmr)) * len(scores))  # in floats, 0.29 * 100 is under 29
    rank = len(scores) - 1 - allowed if is_similarity else allowed
    threshold = float(np.partition(scores, rank)[rank])
    fmr = float(matches(scores, threshold, is_similarity=is_similarity).mean())
    return FmrThreshold(threshold, is_similarity, target_fmr, fmr, len(scores), allowed < _ENOUGH_ERRORS)
