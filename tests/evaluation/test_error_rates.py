import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from synmorph.errors import SynmorphError
from synmorph.evaluation.det import DetCurve
from synmorph.evaluation.error_rates import error_rates

NAN = float("nan")


def table(bonafide, morph, **columns):
    labels = ["bonafide"] * len(bonafide) + ["morph"] * len(morph)
    return pd.DataFrame({"label": labels, "score": np.concatenate([bonafide, morph]), **columns})


def width(summary):
    low, high = summary["intervals"]["auc"]
    return high - low


@pytest.mark.parametrize(
    ("bonafide", "morph", "eer", "threshold", "auc"),
    [
        ([1, 2], [4, 5], 0, 3, 1),
        ([0], [1], 0, 0.5, 1),
        ([1, 2, 3, 6], [4, 7, 8, 9], 1 / 4, 5, 15 / 16),
        ([0, 0, 0, 1], [0, 1, 1, 1], 1 / 4, 0.5, 3 / 4),
        ([0, 1, 1, 1], [1, 2, 2], 1 / 6, 1.5, 7 / 8),
        ([1, 1, 1], [1, 1], 1 / 2, np.nextafter(1, 2), 1 / 2),
        ([1.0], [np.nextafter(1, 2)], 0, np.nextafter(1, 2), 1),
    ],
)
def test_eer_by_hand_in_any_row_order(bonafide, morph, eer, threshold, auc):
    rows = table(bonafide, morph)
    summary = error_rates(rows, resamples=20)
    assert (summary["eer"], summary["auc"]) == pytest.approx((eer, auc))
    assert summary["eer_threshold"] == threshold
    assert error_rates(rows[::-1], resamples=20) == summary


@settings(derandomize=True, max_examples=100, deadline=None, database=None)
@given(*[st.lists(st.integers(0, 8), min_size=1, max_size=20).map(np.array)] * 2, st.sampled_from([0, 0.1, 0.25]))
def test_figures_agree_with_counting(bonafide, morph, limit):
    curve = DetCurve.from_scores(bonafide, morph)
    points = [(np.mean(morph < t), np.mean(bonafide >= t)) for t in range(10)]
    assert curve.bpcer_at_macer(limit) == min(bpcer for macer, bpcer in points if macer <= limit)
    assert curve.macer_at_bpcer(limit) == min(macer for macer, bpcer in points if bpcer <= limit)
    assert curve.auc() == pytest.approx((np.sign(morph[:, None] - bonafide).mean() + 1) / 2)
    threshold = curve.threshold(curve.eer_point())
    assert curve.eer() == (np.mean(morph < threshold) + np.mean(bonafide >= threshold)) / 2


def test_failures_are_counted_and_rates_given_both_ways():
    summary = error_rates(table([0, 0, 0, NAN], [0, 1, NAN, NAN]), threshold=0.5, resamples=0)
    assert (summary["counts"], summary["failures"]) == ({"bonafide": 3, "morph": 2}, {"bonafide": 1, "morph": 2})
    errors = {"bonafide": 0, "morph": 1}
    assert summary["at_threshold"]["given"] == {"threshold": 0.5, "macer": 1 / 2, "bpcer": 0, "errors": errors}
    assert summary["with_failures"]["at_threshold"]["given"] == {"macer": 1 / 4, "bpcer": 1 / 4}


def test_reversed_scores_are_refused_unless_allowed():
    with pytest.raises(SynmorphError, match="wrong way round"):
        error_rates(table([2, 3], [0, 1]))
    with pytest.raises(SynmorphError, match="dev scores look the wrong way round"):
        error_rates(table([0], [1]), table([2, 3], [0, 1]))
    summary = error_rates(table([2, 3], [0, 1]), allow_reversed=True, resamples=0)
    assert summary["eer"] == 1
    assert "wrong way round" in summary["warnings"][0]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (table([1], []), "No morph has a score"),
        (table([NAN], [1]), "No bona fide image has a score"),
        (table([0], [np.inf]), "not finite"),
        (table([0], [1]).drop(columns="label"), "no column 'label'"),
    ],
)
def test_unusable_tables_name_the_cause(rows, message):
    with pytest.raises(SynmorphError, match=message):
        error_rates(rows)


def test_each_type_meets_all_bona_fide_images():
    types = ["photo", None, "easy", "easy", "hard", "hard", "lost"]
    summary = error_rates(table([1, 3], [4, 5, 2, 4, NAN], type=types), resamples=20)
    assert {name: part["eer"] for name, part in summary["types"].items()} == {"easy": 0, "hard": 0.5, "lost": None}
    assert summary["worst_type"] == "hard"
    assert summary["counts"] == {"bonafide": 2, "morph": 4}
    json.dumps(summary, allow_nan=False)


def test_groups_are_also_compared_at_one_threshold():
    rows = table([1, 5, 0, NAN], [2, 6], group=["f", "m", "x", "y", "f", "m"])
    groups = error_rates(rows, threshold=3, resamples=20)["groups"]
    assert [(part["eer"], part["auc"]) for part in groups.values()] == [(0, 1), (0, 1), (None, None), (None, None)]
    rates = [
        (part["at_threshold"]["given"]["macer"], part["at_threshold"]["given"]["bpcer"]) for part in groups.values()
    ]
    assert rates == [(1, 0), (0, 1), (None, 0), (None, None)]
    json.dumps(groups, allow_nan=False)


def test_dev_thresholds_are_carried_and_shared_identities_flagged():
    dev, test = table([0], [4], identity=["a", "b"]), table([1, 2], [1, 3, 3, 3], identity=list("accccc"))
    summary = error_rates(test, dev, resamples=0)
    errors = {"bonafide": 1, "morph": 1}
    assert summary["at_threshold"]["dev_eer"] == {"threshold": 2, "macer": 1 / 4, "bpcer": 1 / 2, "errors": errors}
    assert "both dev and test" in summary["warnings"][0]


def test_intervals_of_independent_rows_are_binomial_and_seeded():
    rng = np.random.default_rng(0)
    rows = table(rng.normal(size=4000), rng.normal(2, size=4000))
    summary = error_rates(rows, threshold=1)
    rate = summary["at_threshold"]["given"]["macer"]
    margin = 1.96 * np.sqrt(rate * (1 - rate) / 4000)
    assert summary["intervals"]["at_threshold"]["given"]["macer"] == pytest.approx([rate - margin, rate + margin], 0.01)
    assert summary["intervals"]["eer"][0] < summary["eer"] < summary["intervals"]["eer"][1]
    assert summary["bootstrap"]["unit"] == "row"
    assert error_rates(rows, resamples=30) == error_rates(rows, resamples=30)
    assert error_rates(rows, resamples=30)["intervals"] != error_rates(rows, resamples=30, seed=1)["intervals"]


@pytest.mark.parametrize("column", ["identity", "identity_b"])
def test_repeating_a_person_does_not_narrow_the_interval(column):
    rng = np.random.default_rng(0)
    once = table(rng.normal(size=60), rng.normal(1, size=60), **{column: range(120)})
    repeated = pd.concat([once] * 16)
    assert width(error_rates(repeated)) == pytest.approx(width(error_rates(once)), rel=0.15)
    assert width(error_rates(repeated.drop(columns=column))) == pytest.approx(width(error_rates(once)) / 4, rel=0.15)


def test_both_parents_count_alike():
    rng = np.random.default_rng(0)
    first, second = rng.integers(20, size=(2, 200))
    morphs = rng.normal(1, 0.3, size=100) + rng.normal(size=20)[second[100:]]
    first, second = ([f"p{n}" for n in parents] for parents in (first, second))
    rows = table(rng.normal(size=100), morphs, identity=first, identity_b=["NA"] * 100 + second[100:])
    swapped = rows.rename(columns={"identity": "identity_b", "identity_b": "identity"})
    summary = error_rates(rows, resamples=100)
    assert summary["intervals"] == error_rates(swapped.sample(frac=1, random_state=0), resamples=100)["intervals"]
    assert width(summary) > width(error_rates(rows.drop(columns="identity_b"), resamples=100))


def test_a_bound_holds_when_no_error_was_seen_and_follows_the_people():
    def bound(people, trials):
        rows = table([0] * people * trials, [1] * people * trials, identity=[*range(people)] * 2 * trials)
        summary = error_rates(rows, threshold=0.5)
        assert summary["intervals"]["eer"][1] > 0 and summary["intervals"]["auc"][0] < 1
        low, high = summary["intervals"]["at_threshold"]["given"]["bpcer"]
        assert low == 0
        return high

    for people in (4, 100):
        assert bound(people, 12) == pytest.approx(bound(people, 1))
        assert bound(people, 1) == pytest.approx(1 - 0.025 ** (1 / people), rel=0.1)  # Clopper and Pearson's


def test_trials_images_and_people_are_counted_apart_and_limit_what_is_measured():
    images = [f"b{n % 12}" for n in range(48)] + [f"m{n % 2}" for n in range(16)]
    summary = error_rates(table([0] * 48, [1] * 16, image=images, identity=[n % 4 for n in range(64)]))
    assert (summary["counts"], summary["people"]) == ({"bonafide": 48, "morph": 16}, 4)
    assert summary["images"] == {"bonafide": 12, "morph": 2}
    for figures in (summary, summary["intervals"], summary["with_failures"]):
        assert set(figures["bpcer_at_macer"].values()) == {None}
        assert [limit for limit, rate in figures["macer_at_bpcer"].items() if rate is not None] == ["0.1"]


def test_spellings_of_a_group_are_one_group():
    rows = table([0, 0, 0], [1, 1], group=["Female", "female", "male", "female", "Male "])
    groups = error_rates(rows, resamples=0)["groups"]
    assert len(groups) == 2 and groups["female"]["counts"] == {"bonafide": 2, "morph": 1}
