"""Choose a detector's threshold from its scores on a user's own data, and say how often it will then err."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.stats import beta

from synmorph.arrays import Floats
from synmorph.errors import SynmorphError
from synmorph.evaluation.det import DetCurve

CONFIDENCE = 0.95
DEFAULT_BPCER = 0.01
ALWAYS_FLAGGED = 2.0
"""It stands for the score of a trial whose verdict is `different person`, which no threshold clears."""


@dataclass(frozen=True)
class ErrorCount:
    errors: int
    trials: int

    @property
    def rate(self) -> float:
        return self.errors / self.trials

    @property
    def upper_bound(self) -> float:
        """The one-sided Clopper-Pearson bound on the true rate, if the trials are independent."""
        right = self.trials - self.errors
        return float(beta.ppf(CONFIDENCE, self.errors + 1, right)) if right else 1.0

    def __str__(self) -> str:
        return f"{self.rate:.1%}, and at most {self.upper_bound:.1%} with {CONFIDENCE:.0%} confidence"


@dataclass(frozen=True)
class Calibration:
    threshold: float
    rule: str
    """A phrase that completes "The threshold was set"."""
    bpcer: ErrorCount | None
    macer: ErrorCount | None
    eer: float | None

    def sentences(self, source: str) -> list[str]:
        """Describe both error rates at the threshold, for the model's card, the page and the API's docs."""
        alarms, misses = self.bpcer, self.macer
        return [
            f"On {source}, it flagged {alarms.errors:,} of {alarms.trials:,} bona fide photos (BPCER {alarms})."
            if alarms
            else "How many bona fide photos it flags at this threshold has not been measured.",
            f"On {source}, it cleared {misses.errors:,} of {misses.trials:,} morphs (MACER {misses})."
            if misses
            else "How many morphs it clears at this threshold has not been measured.",
        ]


def check_rates(bpcer: float | None, macer: float | None) -> None:
    if bpcer is not None and macer is not None:
        raise SynmorphError("One threshold cannot set both error rates. Give either --bpcer or --macer.")
    for rate in (bpcer, macer):
        if rate is not None and not 0 < rate < 1:
            raise SynmorphError(f"An error rate is a fraction between 0 and 1, such as 0.05 for 5%, and not {rate:g}.")


def check_enough(rate: float, count: int, noun: str) -> None:
    """Refuse a rate that so few trials cannot show: with no error among N, the true rate may still be 3 / N."""
    needed = math.ceil(round(3 / rate, 9))
    if count < needed:
        other = f", or choose a rate of at least {math.ceil(3e4 / count) / 1e4:g}" if count > 3 else ""
        raise SynmorphError(
            f"A rate of {100 * rate:g}% needs at least {needed:,} {noun}, and there are {count:,}. Add more{other}."
        )


def calibrate(bonafide: Floats, morphs: Floats, bpcer: float | None = None, macer: float | None = None) -> Calibration:
    """Find the threshold for one of the rates.

    With neither, it lies where the two rates are closest or, if there are no morphs, at a BPCER of `DEFAULT_BPCER`.
    """
    curve, both = DetCurve.from_scores(bonafide, morphs), len(bonafide) and len(morphs)
    if both and curve.auc() < 0.5:
        raise SynmorphError(
            f"The bona fides score higher than the morphs (AUC {curve.auc():.2f}), so the scores or the labels are "
            "reversed, or the detector does not work on these data. A higher score must mean morph."
        )
    if macer is not None:
        check_enough(macer, len(morphs), "morphs with a score")
        point, rule = curve.macer_point(macer), f"for a MACER of at most {100 * macer:g}%"
    elif bpcer is not None or not both:
        bpcer = bpcer or DEFAULT_BPCER
        check_enough(bpcer, len(bonafide), "bona fide photos with a score")
        point, rule = curve.bpcer_point(bpcer), f"for a BPCER of at most {100 * bpcer:g}%"
    else:
        point, rule = curve.balanced_point(), "where the two error rates are closest"
    threshold = float(np.clip(curve.threshold(point), 0, 1))
    alarms, misses = _count(bonafide >= threshold), _count(morphs < threshold)
    if bpcer and alarms and alarms.rate > bpcer:
        raise SynmorphError(
            f"No threshold gives a BPCER of {100 * bpcer:g}%: {alarms.errors:,} of the {alarms.trials:,} bona fides "
            "have the highest possible score, or do not match their probe. Check them, or choose a higher rate."
        )
    return Calibration(threshold, rule, alarms, misses, float(curve.eer()) if both else None)


def _count(wrong: np.ndarray) -> ErrorCount | None:
    return ErrorCount(int(wrong.sum()), len(wrong)) if len(wrong) else None
