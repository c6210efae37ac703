"""Intervals for the figures that are read from a DET curve."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from synmorph.arrays import Floats
from synmorph.evaluation.det import DetCurve, Point
from synmorph.evaluation.intervals import Mean, RateDraws, draw_rates, interval
from synmorph.evaluation.scored_trials import ScoredTrials


@dataclass(frozen=True)
class Measure:
    """One figure of a detector. `at` is the limit on the other rate, or else the threshold."""

    name: Literal["eer", "auc", "bpcer_at_macer", "macer_at_bpcer", "macer", "bpcer"]
    at: float = 0

    def of(self, trials: ScoredTrials) -> float:
        """Return the figure, or NaN if the trials cannot measure it."""
        curve = trials.curve
        match self.name:
            case "eer":
                return float(curve.eer())
            case "auc":
                return float(curve.auc())
            # A limit under one image in the class would stand for a limit of 0.
            case "bpcer_at_macer":
                return float(curve.bpcer_at_macer(self.at)) if trials.images["morph"] * self.at >= 1 else np.nan
            case "macer_at_bpcer":
                return float(curve.macer_at_bpcer(self.at)) if trials.images["bonafide"] * self.at >= 1 else np.nan
        return float(curve.rates(curve.point(self.at))[self.name == "bpcer"])

    def interval(self, trials: ScoredTrials, resamples: int, seed: int) -> list[float] | None:
        if np.isnan(estimate := self.of(trials)):
            return None
        rates = draw_rates(trials.all_clusters, self.means(trials), resamples, seed)
        unseen = {"auc": None, "bpcer_at_macer": rates[-1].unseen, "eer": min(rate.unseen for rate in rates)}
        return interval(estimate, self.draws(trials, rates), unseen.get(self.name, rates[0].unseen))

    def means(self, trials: ScoredTrials) -> list[list[Mean]]:
        """Return the rates on which the figure depends: the AUC, one error rate, or MACER and then BPCER."""
        curve, (morphs, bonafide) = trials.curve, trials.by_class
        if self.name == "auc":
            beaten = 1 - (curve.bpcer[morphs.values] + curve.bpcer[morphs.values + 1]) / 2
            beating = 1 - (curve.macer[bonafide.values] + curve.macer[bonafide.values + 1]) / 2
            return [[Mean(beaten, morphs.clusters), Mean(beating, bonafide.clusters)]]
        point = self._point(curve)
        missed, rejected = (
            Mean(morphs.values < point, morphs.clusters),
            Mean(bonafide.values >= point, bonafide.clusters),
        )
        return {"macer": [[missed]], "bpcer": [[rejected]]}.get(self.name, [[missed], [rejected]])

    def draws(self, trials: ScoredTrials, rates: Sequence[RateDraws]) -> Floats:
        """Read the figure from each plausible true curve. `rates` are drawn from `means`."""
        if len(rates) == 1:
            return rates[0](self.of(trials))
        curve, last = trials.curve, len(trials.curve.levels)

        def macer(point: Point) -> Floats:
            return np.where(point % last, rates[0](curve.macer[point]), curve.macer[point])

        def bpcer(point: Point) -> Floats:
            return np.where(point % last, rates[1](curve.bpcer[point]), curve.bpcer[point])

        count = len(rates[0].deviates)
        if self.name == "bpcer_at_macer":
            return bpcer(_last_point(lambda point: macer(point) <= self.at, last, count))
        if self.name == "macer_at_bpcer":
            return macer(_last_point(lambda point: bpcer(point) > self.at, last, count) + 1)
        before = _last_point(lambda point: macer(point) <= bpcer(point), last, count)
        return np.minimum(macer(before) + bpcer(before), macer(before + 1) + bpcer(before + 1)) / 2

    def _point(self, curve: DetCurve) -> Point:
        match self.name:
            case "eer":
                return curve.eer_point()
            case "bpcer_at_macer":
                return curve.macer_point(self.at)
            case "macer_at_bpcer":
                return curve.bpcer_point(self.at)
        return curve.point(self.at)


EER, AUC = Measure("eer"), Measure("auc")


def draw_jointly(figures: Sequence[tuple[Measure, ScoredTrials]], resamples: int, seed: int) -> list[Floats]:
    """Draw figures of trials that share their clusters, so that the draws can be subtracted from each other."""
    means = [measure.means(trials) for measure, trials in figures]
    rates = iter(draw_rates(figures[0][1].all_clusters, [rate for own in means for rate in own], resamples, seed))
    found = []
    for (measure, trials), own in zip(figures, means, strict=True):
        drawn = [next(rates) for _ in own]
        draws = measure.draws(trials, drawn)
        if measure == EER:
            # The steps of a small sample's curve would add noise of their own to a difference. So the EER is taken
            # as the weighted mean of its two rates that fits the draws best.
            both = np.column_stack([draw(mean.values.mean()) for draw, [mean] in zip(drawn, own, strict=True)])
            weights = np.linalg.lstsq(both - both.mean(axis=0), draws - draws.mean())[0].clip(1e-9)
            draws = both @ weights / weights.sum()
        found.append(draws)
    return found


def _last_point(holds: Callable[[Point], np.ndarray], last: int, count: int) -> Point:
    """Bisect `count` curves at once, for a condition that holds at the first point and not at the last."""
    low, high = np.zeros(count, np.intp), np.full(count, last)
    for _ in range(last.bit_length()):
        good = holds(middle := (low + high) // 2)
        low, high = np.where(good, middle, low), np.where(good, high, middle)
    return low
