import json

import numpy as np
import pandas as pd
import pytest

import synmorph
from synmorph.errors import SynmorphError
from synmorph.evaluation.score_report import named


@pytest.fixture
def trials():
    """Sixty people with two bona fide images and a morph each. `good` and `poor` are two detectors' scores."""
    rng, person = np.random.default_rng(0), np.tile(np.arange(60), 3)
    is_morph, noise = np.arange(180) >= 120, rng.normal(size=180)
    return pd.DataFrame(
        {
            "image": [f"{number}.png" for number in range(180)],
            "label": np.where(is_morph, "morph", "bonafide"),
            "identity": person,
            "identity_b": np.where(is_morph, (person + 2) % 60, np.nan),
            "Skin Tone": np.where(person % 2, "dark", "light"),
            "age": 20 + person,
            "good": noise + 3 * is_morph,
            "poor": noise + is_morph,
        }
    )


def scored(trials, column):
    return trials.assign(score=trials[column])


def test_two_files_are_paired_by_image_and_drawn_on_one_plot(run, trials, tmp_path):
    files = tmp_path / "good.csv", tmp_path / "poor.csv"
    scored(trials, "good").to_csv(files[0], index=False)
    scored(trials, "poor")[["image", "label", "score"]][::-1].to_csv(files[1], index=False)
    found = run("metrics", "det", *files, "--threshold", "1.5", "--threshold", "0.5", "--json").json
    [pair], good, poor = found["comparisons"], *found["detectors"].values()
    assert pair["eer"]["difference"] == pytest.approx(good["eer"] - poor["eer"])
    assert pair["eer"]["significant"] and pair["eer"]["interval"][1] < 0
    assert poor["people"] == 60 and poor["at_threshold"]["given"]["threshold"] == 0.5
    text = run("metrics", "det", *files, "--plot", tmp_path / "det.svg", "-o", tmp_path / "report").stdout
    assert text.startswith("good has the lowest EER") and "is more than chance" in text and "BSCER" in text
    assert all(f"{name} (EER" in (tmp_path / "det.svg").read_text() for name in ("good", "poor"))
    assert pd.read_csv(tmp_path / "report/tables/comparison-scores.csv")["eer_difference_significant"].tolist() == [
        True
    ]
    assert set(pd.read_csv(tmp_path / "report/plots/det-scores-all-morphs.csv")["curve"]) == {"good", "poor"}


def test_equal_detectors_do_not_differ_and_failing_on_hard_trials_gains_nothing(trials):
    honest = scored(trials, "poor")
    hard = (honest["score"] > 0.5) != (honest["label"] == "morph")
    found = synmorph.det_metrics({"honest": honest, "shy": honest.assign(score=honest["score"].mask(hard))})
    [pair] = found["comparisons"]
    assert found["detectors"]["shy"]["eer"] == 0
    assert (pair["eer"]["difference"], pair["eer"]["significant"], pair["left_out"]) == (0, False, hard.sum())
    assert pair["eer"]["interval"][0] < 0 < pair["eer"]["interval"][1]
    assert "is more than chance" not in found["answer"][0]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda rows: rows[1:], "180 and 179 rows"),
        (lambda rows: rows.replace({"image": {"7.png": "other.png"}}), r"lacks 7\.png"),
        (lambda rows: rows.drop(columns="image")[::-1], "must be in the same order"),
    ],
)
def test_other_trials_are_not_compared(trials, change, message):
    with pytest.raises(SynmorphError, match=message):
        synmorph.det_metrics([scored(trials, "good"), change(scored(trials, "poor"))], resamples=0)


def test_a_dataframe_gives_what_its_file_gives(trials, tmp_path):
    table = scored(trials, "good").convert_dtypes()
    table.to_csv(tmp_path / "scores.csv", index=False)
    assert synmorph.det_metrics(scored(trials, "good")) == synmorph.det_metrics(tmp_path / "scores.csv")
    assert synmorph.det_metrics(table, resamples=0) == synmorph.det_metrics(tmp_path / "scores.csv", resamples=0)


def test_any_column_is_a_group_and_its_gap_is_tested(trials):
    biased = trials.assign(score=trials["good"] + 2 * (trials["Skin Tone"] == "dark"))
    found = synmorph.det_metrics(biased, group="skin tone", threshold=1.5)
    rates = {name: part["at_threshold"]["given"]["bpcer"] for name, part in found["groups"].items()}
    gap = found["group_gaps"]["bpcer"]
    assert (gap["highest"], gap["difference"], gap["significant"]) == ("dark", rates["dark"] - rates["light"], True)
    by_age = synmorph.det_metrics(biased, group="age", threshold=1.5)
    assert list(by_age["groups"]) == ["20 to 34", "35 to 49", "50 to 64", "65 to 79"]
    assert not by_age["group_gaps"]["bpcer"]["significant"]
    json.dumps(by_age, allow_nan=False)
    with pytest.raises(SynmorphError, match="no column 'camera' to group by"):
        synmorph.det_metrics(biased, group="camera")


@pytest.mark.parametrize(
    ("files", "names"),
    [
        (["out/a.csv", "b.xlsx"], ["a", "b"]),
        (["/out/a/seed-0/test.csv", "/out/b/seed-0/test.csv"], ["a", "b"]),
        (["a.csv", "a.csv"], ["a.csv (1)", "a.csv (2)"]),
    ],
)
def test_detectors_are_named_by_what_tells_their_files_apart(files, names):
    assert list(named(files)) == names
