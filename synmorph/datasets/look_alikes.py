"""Compare the faces of two groups of people, and say whether more of them match than strangers do.

Different seeds repeat people, and one person can be imported under two names, so names alone do not show that two
sets are apart.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from synmorph.arrays import Floats
from synmorph.recognition.operating_points import read_thresholds
from synmorph.recognition.protocol import unit

RECOGNISER = "sface"
FALSE_ALARM = 0.001  # the chance that two groups of real strangers are called look-alikes
SAME_PERSON, SAME_PERSON_RATE = 0.4, 1e-5
"""Two faces this close are taken for one person, but for this share of pairs. Of 28,672 pairs of real strangers, the
closest lay 0.54 apart."""
BLOCK = 2048


@dataclass(frozen=True)
class LookAlikes:
    """The result of comparing every face of one group with every face of another."""

    first: NDArray[np.int64]
    """For each face of the first group, how many of the second it matches."""
    second: NDArray[np.int64]
    """The same for the second group."""
    same_person: int
    """How many of the matching pairs are so close that they show one person."""

    @property
    def pairs(self) -> int:
        return len(self.first) * len(self.second)

    @property
    def matches(self) -> int:
        return int(self.first.sum())

    @property
    def excessive(self) -> bool:
        return exceeds_strangers(self.pairs, self.matches, self.same_person)


def compare_faces(first: Floats, second: Floats) -> LookAlikes:
    """Count the pairs that RECOGNISER matches at its shipped threshold. Each row of the arguments is an embedding.

    The search is exact. It runs in blocks and keeps only counts, so its memory does not grow with the number of pairs.
    """
    least = 1 - read_thresholds()[RECOGNISER].distance
    rows, columns, same_person = np.zeros(len(first), np.int64), np.zeros(len(second), np.int64), 0
    if len(first) and len(second):
        first, second = (unit(np.asarray(group, np.float32)) for group in (first, second))
        for top in range(0, len(first), BLOCK):
            for left in range(0, len(second), BLOCK):
                similarity = first[top : top + BLOCK] @ second[left : left + BLOCK].T
                row, column = np.divmod(np.flatnonzero(similarity > least), similarity.shape[1])
                rows[top : top + BLOCK] += np.bincount(row, minlength=similarity.shape[0])
                columns[left : left + BLOCK] += np.bincount(column, minlength=similarity.shape[1])
                same_person += int((similarity[row, column] > 1 - SAME_PERSON).sum())
    return LookAlikes(rows, columns, same_person)


def exceeds_strangers(pairs: int, matches: int, same_person: int = 0) -> bool:
    """Say whether these counts are more than real strangers would give by chance."""
    return matches > allowed_matches(pairs) or same_person > pairs * SAME_PERSON_RATE


def allowed_matches(pairs: int) -> int:
    """Return the most matches that so many pairs of real strangers give, with an allowance for chance.

    Strangers match in 0.1% of pairs. That rate was itself measured on few matches, so the count follows a negative
    binomial distribution, which is wider than Poisson's.
    """
    from scipy.stats import nbinom  # slow to import

    threshold = read_thresholds()[RECOGNISER]
    assert threshold.fmr and threshold.pairs
    return int(nbinom.isf(FALSE_ALARM, threshold.fmr * threshold.pairs, threshold.pairs / (threshold.pairs + pairs)))
