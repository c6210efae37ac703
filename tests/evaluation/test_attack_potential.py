import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from synmorph.errors import SynmorphError
from synmorph.evaluation.attack_potential import Comparisons, attack_potential
from synmorph.evaluation.thresholds import fmr_threshold, matches

NAN = float("nan")
QUICK = settings(derandomize=True, max_examples=50, deadline=None, database=None)
SIMILARITIES = np.array(
    [
        [[0.9, 0.9], [0.9, 0.9]],
        [[0.9, 0.1], [0.1, 0.9]],  # both parents match, but never in the same attempt
        [[0.9, 0.9], [0.5, 0.1]],  # a score at the threshold is no match
        [[0.9, NAN], [0.9, 0.1]],
    ]
)


@pytest.mark.parametrize("sign", [1, -1], ids=["similarity", "distance"])
def test_rates_by_hand(sign):
    mated = sign * np.array([0.9, 0.9, 0.9, 0.5, NAN])
    summary = attack_potential({"frs": Comparisons(sign * SIMILARITIES, sign * 0.5, sign == 1, mated)})
    expected = {
        "mmpmr": 3 / 4,
        "prodavg_mmpmr": (1 + 1 / 4 + 0 + 1 / 2) / 4,
        "fmmpmr": 3 / 7,
        "fmmpmr_all_pairs": (4 + 1 + 0 + 1) / 14,
        "ftar": 1 / 16,
        "rmmr": 3 / 4 + 1 / 4,
    }
    assert {key: summary["recognisers"]["frs"][key] for key in expected} == pytest.approx(expected)
    assert summary["counts"] == [[3], [1]]
    assert summary["gmap"] == pytest.approx(6 / 14 * 15 / 16)


def test_gmap_is_the_mean_over_types_of_the_least_fooled_recogniser():
    recognisers = {"loose": Comparisons(SIMILARITIES, 0, True), "tight": Comparisons(SIMILARITIES, 0.5, True)}
    summary = attack_potential(recognisers, types=["a", "b", "b", "b"])
    assert summary["types"]["b"]["counts"] == [[3, 2], [2, 0]]
    assert summary["gmap"] == pytest.approx((1 + 2 / 10 * 11 / 12) / 2)


def test_padding_is_no_failure():
    scores = np.array([[[1, 1], [1, NAN], [NAN, NAN]], [[1, 1], [1, 1], [0, 0]]])
    summary = attack_potential({"frs": Comparisons(scores, 0.5, True)}, attempts=[[2, 1, 0], [2, 2, 2]])
    assert summary["counts"] == [[1]]
    assert summary["recognisers"]["frs"]["failures"] == 0
    with pytest.raises(SynmorphError, match="beyond the number"):
        attack_potential({"frs": Comparisons(scores, 0.5, True)}, attempts=np.ones((2, 3)))


def test_nothing_acquired_fools_nobody():
    summary = attack_potential({"frs": Comparisons(np.full((1, 2, 1), NAN), 0.5, False)})
    assert (summary["counts"], summary["gmap"], summary["recognisers"]["frs"]["fmmpmr"]) == ([[0]], 0, None)


def test_unlike_shapes_are_refused():
    with pytest.raises(SynmorphError, match="one shape"):
        attack_potential({"a": Comparisons(SIMILARITIES, 0.5, True), "b": Comparisons(SIMILARITIES[1:], 0.5, True)})


@QUICK
@given(arrays(float, array_shapes(min_dims=4, max_dims=4, max_side=4), elements=st.sampled_from([0, 1, 2, 2, NAN])))
def test_map_agrees_with_its_definition(scores):
    systems, morphs, _, attempts = scores.shape
    summary = attack_potential({str(n): Comparisons(scores[n], 1, True) for n in range(systems)})
    for row, column in np.ndindex(attempts, systems):
        fooled = [sum(all(sum(p > 1) > row for p in frs[morph]) for frs in scores) for morph in range(morphs)]
        assert summary["counts"][row][column] == sum(count > column for count in fooled)


def test_threshold_by_hand():
    found = fmr_threshold([*range(100), NAN], 0.29, is_similarity=True)
    assert (found.threshold, found.fmr, found.pairs, found.too_few_pairs) == (70, 0.29, 100, True)
    found = fmr_threshold(np.arange(30_000), is_similarity=False)
    assert (found.threshold, found.fmr, found.too_few_pairs) == (30, 0.001, False)
    with pytest.raises(SynmorphError, match="no non-mated scores"):
        fmr_threshold([NAN], is_similarity=True)
    with pytest.raises(SynmorphError, match="between 0 and 1"):
        fmr_threshold([1], 1, is_similarity=True)


@QUICK
@given(st.lists(st.integers(0, 9), min_size=1), st.sampled_from([0.001, 0.1, 0.5]), st.booleans())
def test_threshold_is_the_loosest_within_the_target(scores, target, is_similarity):
    found = fmr_threshold(scores, target, is_similarity=is_similarity)
    looser = found.threshold + (-0.5 if is_similarity else 0.5)
    assert found.fmr <= target < matches(scores, looser, is_similarity=is_similarity).mean()
