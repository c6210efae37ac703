"""Intervals and paired tests on simulated people whose true error rates are known. `-s` prints the coverage."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.special import ndtr, ndtri

from synmorph.evaluation.det_intervals import AUC, EER, Measure, draw_jointly
from synmorph.evaluation.intervals import difference
from synmorph.evaluation.scored_trials import ScoredTrials

STUDIES, DRAWS = 250, 200
FIRST, SECOND = 1.8, 1.2  # how far each detector's morph scores lie above its bona fide scores, in deviations


def truths(gap):
    return {
        EER: ndtr(-gap / 2),
        AUC: ndtr(gap / np.sqrt(2)),
        Measure("macer", 0.8): ndtr(0.8 - gap),
        Measure("bpcer", 0.8): ndtr(-0.8),
        Measure("bpcer_at_macer", 0.1): ndtr(-gap - ndtri(0.1)),
    }


def layout(people, partners):
    """Five bona fide trials for each person, and three for each pair of parents."""
    own = np.repeat(np.arange(people), 5)
    steps = [(a, a + 1) for a in range(0, people, 2)]
    ring = [(a, (a + step) % people) for a in range(people) for step in range(1, partners // 2 + 1)]
    first, second = np.repeat(ring or steps, 3, axis=0).T
    rows = pd.concat(
        [
            pd.DataFrame({"label": "bonafide", "identity": own, "identity_b": ""}),
            pd.DataFrame({"label": "morph", "identity": first, "identity_b": second}),
        ],
        ignore_index=True,
    )
    return ScoredTrials.of(rows.assign(score=0.0)), own, first, second


@pytest.mark.parametrize("people", [10, 200])
@pytest.mark.parametrize(("partners", "personal"), [(1, 0.6), (4, 0.4)])
def test_intervals_and_paired_differences_cover_the_truth(people, partners, personal):
    rng, (trials, own, first, second) = np.random.default_rng(2027), layout(people, partners)

    def noise():
        effect = rng.normal(size=people)
        effects = np.concatenate([effect[own], (effect[first] + effect[second]) / np.sqrt(2)])
        return np.sqrt(personal) * effects + np.sqrt(1 - personal) * rng.normal(size=len(effects))

    studies = []
    for study in range(STUDIES):
        shared = noise()
        a, b = (replace(trials, scores=0.6 * shared + 0.8 * noise() + gap * trials.is_morph) for gap in (FIRST, SECOND))
        covered = {}
        for (measure, truth), other in zip(truths(FIRST).items(), truths(SECOND).values(), strict=True):
            low, high = measure.interval(a, DRAWS, study)
            covered[measure.name] = low <= truth <= high
            if measure.name in ("eer", "auc", "macer"):
                draws = np.subtract(*draw_jointly([(measure, a), (measure, b)], DRAWS, study))
                found = difference(measure.of(a) - measure.of(b), draws)
                covered[f"{measure.name} difference"] = found["interval"][0] <= truth - other <= found["interval"][1]
                covered[f"{measure.name} power"] = found["significant"]
        studies.append(covered)
    shares = pd.DataFrame(studies).mean()
    print(people, partners, shares.round(3).to_dict())
    coverage = shares[~shares.index.str.endswith("power")]
    assert coverage.min() >= 0.9
    assert coverage.mean() <= (0.97 if people == 200 else 0.99)
    assert people == 10 or shares["eer power"] > 0.8
