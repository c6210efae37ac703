"""How far a measured rate may lie from the true one, given that the trials of one person err together.

1. The covariance of the rates is estimated from each person's sum of errors. A morph counts for both of its parents
   (the dyadic cluster-robust estimator).
2. Each rate's variance becomes an effective number of independent trials.
3. A parametric bootstrap draws correlated Student's t deviates, and Wilson's score formula turns each into a
   plausible true rate. Percentiles of those rates, or of anything computed from them, are the intervals.

Resampling the people themselves would give 0 to 0 when no error was seen, and is too narrow for a few people.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from synmorph.arrays import Floats
from synmorph.runtime.seeds import derive_rng

CONFIDENCE = 0.95
RESAMPLES = 1000
NOBODY = -1
_FEWEST_RESAMPLES = 40  # fewer have no 2.5th percentile
_PRIOR_ERRORS = 0.1  # see `draw_rates`
_FREEDOM_PER_PERSON = 1.5  # over 1, since Wilson's formula already allows for part of the noise in the variance
_MOST_RESAMPLES_FOR_TAILS = 20_000

Codes = NDArray[np.intp]


@dataclass(frozen=True)
class Clusters:
    """The distinct people and pairs of parents behind some trials. Clusters that share nobody are independent."""

    first: Codes
    second: Codes
    """NOBODY for a cluster of one person."""

    @classmethod
    def of(cls, people: Codes) -> tuple[Self, Codes]:
        """Return the clusters, and each trial's. `people` is (trials, 2), with at most one NOBODY in a row."""
        first, second = people.max(axis=1), people.min(axis=1)
        second = np.where(first == second, NOBODY, second)
        keys, codes = np.unique(first * (base := first.max() + 2) + second + 1, return_inverse=True)
        return cls(keys // base, keys % base - 1), codes

    def total(self, codes: Codes, values: ArrayLike | None = None) -> NDArray[Any]:
        """Sum the trials' values, or count the trials, for each cluster."""
        return np.bincount(codes, values, len(self.first))

    def by_person(self, totals: Floats) -> NDArray[Any]:
        """Give each cluster's total to each of its people."""
        size = self.first[-1] + 2
        return (np.bincount(self.first + 1, totals, size) + np.bincount(self.second + 1, totals, size))[1:]


@dataclass(frozen=True)
class Mean:
    """A rate as the mean of one value from 0 to 1 for each trial, such as whether the trial was an error."""

    values: NDArray[Any]
    clusters: Codes


@dataclass(frozen=True)
class RateDraws:
    """Turns a measured rate into plausible true rates, one for each resample."""

    deviates: Floats
    effective_trials: float
    people: float
    """The effective number of trials if each person erred always or never."""

    def __call__(self, rate: ArrayLike) -> Floats:
        """Solve Wilson's score equation for each deviate."""
        rate, step = np.asarray(rate), self.deviates / np.sqrt(self.effective_trials)
        return ((rate + step**2 / 2 + step * np.sqrt(rate * (1 - rate) + step**2 / 4)) / (1 + step**2)).clip(0, 1)

    @property
    def unseen(self) -> float:
        """The share of people who could always err although none of them is in the sample."""
        return 1 - (1 - CONFIDENCE) ** (1 / self.people)


def draw_rates(clusters: Clusters, rates: Sequence[Sequence[Mean]], resamples: int, seed: int) -> list[RateDraws]:
    """Draw several rates jointly, so that their differences have the right spread too.

    A rate is one mean. An AUC is two equal means, over each class's trials, whose deviations add up.
    """
    means = [mean for rate in rates for mean in rate]
    covariance, people, units = _covariance(clusters, means)
    owner = np.repeat(np.eye(len(rates)), [len(rate) for rate in rates], axis=1)
    covariance = owner @ covariance @ owner.T
    measured = np.array([rate[0].values.mean() for rate in rates])
    trials = np.array([sum(len(mean.values) for mean in rate) for rate in rates])
    people, units = (np.where(owner, counts, np.inf).min(axis=1) for counts in (people, units))

    # A few errors cannot show how strongly errors cluster. A fraction of an error that clusters fully is added, so
    # that with no error at all, the effective trials are the people.
    prior = _PRIOR_ERRORS / trials
    covariance += np.diag(prior / people)
    effective = (measured * (1 - measured) + prior) / (variance := np.diag(covariance))
    effective = np.where(owner.sum(axis=1) == 1, np.minimum(effective, trials), effective)
    effective = np.where(people > 1 + 1e-9, effective, 1)

    resamples = max(resamples, _FEWEST_RESAMPLES)
    normal = derive_rng(seed, "bootstrap").standard_normal((len(rates), resamples))
    ranks = (_power(covariance / np.sqrt(np.outer(variance, variance)), 0.5) @ normal).argsort().argsort()
    return [
        RateDraws(
            t_quantiles(max(round(_FREEDOM_PER_PERSON * (count - 1)), 1), resamples)[order],
            float(size),
            float(independent),
        )
        for order, size, independent, count in zip(ranks, effective, people, units, strict=True)
    ]


def interval(
    estimate: float, draws: Floats, unseen: float | None = None, confidence: float = CONFIDENCE
) -> list[float]:
    """Return the draws' central interval, widened to hold the estimate. For a rate, `unseen` is its least reach."""
    low, high = np.quantile(draws, [(1 - confidence) / 2, (1 + confidence) / 2], method="hazen").round(8)
    if unseen is not None:
        low, high = min(low, 1 - unseen), max(high, unseen)
    return [float(min(low, estimate)), float(max(high, estimate))]


def difference(estimate: float, draws: Floats, comparisons: int = 1) -> dict[str, Any]:
    """Summarise a difference. `significant` allows for the number of `comparisons` among which it was picked."""
    low, high = interval(estimate, draws, confidence=1 - (1 - CONFIDENCE) / comparisons)
    return {"difference": float(estimate), "interval": interval(estimate, draws), "significant": low > 0 or high < 0}


def resamples_for(comparisons: int, resamples: int) -> int:
    """Return enough resamples for the far tails that `difference` reads when there are many comparisons."""
    return max(resamples, min(resamples * comparisons, _MOST_RESAMPLES_FOR_TAILS))


@lru_cache(64)
def t_quantiles(freedom: int, count: int) -> Floats:
    """Return evenly spaced quantiles of Student's t, which carry none of the noise of random deviates."""
    from scipy.special import stdtrit  # SciPy is slow to import

    return stdtrit(freedom, (np.arange(count) + 0.5) / count)


def _covariance(clusters: Clusters, means: Sequence[Mean]) -> tuple[Floats, Floats, Floats]:
    """Return the means' covariance, and for each mean its effective number of people and of clusters."""
    is_pair = clusters.second != NOBODY
    shares = np.array([clusters.total(mean.clusters) / len(mean.values) for mean in means])
    totals = np.array([clusters.total(mean.clusters, mean.values) / len(mean.values) for mean in means])
    residuals = totals - shares * totals.sum(axis=1, keepdims=True)
    share_by_person, by_person = (np.array(list(map(clusters.by_person, rows))) for rows in (shares, residuals))

    # Summing by person counts each pair's own variance twice. What is left after taking both off is what pairs with
    # a common parent share, and sampling noise must not make that negative.
    own = residuals[:, is_pair] @ residuals[:, is_pair].T
    covariance = by_person @ by_person.T - own
    paired = np.ix_(*[shares[:, is_pair].any(axis=1)] * 2)
    covariance[paired] = own[paired] + _power((covariance - own)[paired], 1)

    # Residuals from the sample's own mean are too small, by the chance that two trials share a person.
    squares = (share_by_person**2).sum(axis=1)
    related = squares - (shares[:, is_pair] ** 2).sum(axis=1)
    scale = 1 / np.sqrt((1 - related).clip(0.25))
    members = share_by_person.sum(axis=1)
    units = np.minimum(members**2 / squares, 1 / (shares**2).sum(axis=1))
    return _power(covariance, 1) * np.outer(scale, scale), members / squares, units


def _power(matrix: Floats, exponent: float) -> Floats:
    """Raise a symmetric matrix to a power, with its negative eigenvalues taken as 0."""
    values, vectors = np.linalg.eigh(matrix)
    return vectors * values.clip(0) ** exponent @ vectors.T
