"""`calibrate detector`."""

import shutil

import numpy as np
import pandas as pd
import PIL.Image
import pytest

import synmorph
from synmorph.detectors.model import read_model_info
from synmorph.detectors.scoring.calibration import calibrate
from tests.detector_models import write_onnx_detector

HONEST = np.arange(100) / 200


@pytest.fixture
def calibrated(run, tmp_path):
    """Run the command on a table with these columns."""

    def calibrated(*options, detector="shipped:single", **columns):
        pd.DataFrame(columns).to_csv(tmp_path / "scores.csv", index=False)
        shutil.rmtree(tmp_path / "out", ignore_errors=True)
        return run(
            "calibrate", "detector", detector, tmp_path / "scores.csv", "-o", tmp_path / "out", "--json", *options
        )

    return calibrated


def test_bona_fides_alone_give_a_threshold_and_its_bound(calibrated, tmp_path):
    found = calibrated("--bpcer", 0.05, score=HONEST).json
    assert (found["threshold"], found["bpcer"]) == (pytest.approx(0.4725), 0.05)
    assert found["bpcer_upper_bound"] == pytest.approx(0.1023, abs=1e-4)  # Clopper-Pearson, for 5 of 100
    alarms, misses = read_model_info(tmp_path / "out").error_rates
    assert "flagged 5 of 100" in alarms and "at most 10.2%" in alarms and "not been measured" in misses
    assert calibrated("--bpcer", 0.03, score=HONEST).code == 0


def test_morphs_give_a_threshold_at_a_macer(calibrated):
    columns = {"label": [0] * 100 + [1] * 100, "score": np.r_[HONEST, HONEST + 0.401]}
    found = calibrated("--macer", 0.05, "--morph-label", 1, **columns).json
    assert (found["macer"], found["threshold"]) == (0.05, pytest.approx(0.4255))
    assert "reversed" in calibrated("--macer", 0.05, "--morph-label", 0, **columns).stderr


def test_a_probe_that_does_not_match_counts_as_a_false_alarm(calibrated):
    verdicts = ["different person"] * 2 + ["bona fide"] * 98
    found = calibrated("--bpcer", 0.05, detector="shipped:differential", score=HONEST, verdict=verdicts).json
    assert (found["threshold"], found["bpcer"]) == (pytest.approx(0.4825), 0.05)


@pytest.mark.parametrize(
    ("options", "columns", "reason"),
    [
        (["--bpcer", 0.029], {}, "needs at least 104 bona fide photos"),
        ([], {"label": "bonafide"}, "needs at least 300"),
        (["--macer", 0.1], {"label": "bonafide"}, "needs at least 30 morphs"),
        (["--bpcer", 5], {}, "such as 0.05 for 5%"),
        (["--bpcer", 0.1, "--macer", 0.1], {}, "either --bpcer or --macer"),
        ([], {}, "no column 'label'"),
        (["--bpcer", 0.1], {"class": ["morph", "real"] * 50}, "'class' names morphs"),
        ([], {"label": ["morph"] * 50 + ["bonafide"] * 50}, "reversed"),
        (["--bpcer", 0.1], {"label": ["morph"] * 50 + ["bonafide"] * 50}, "reversed"),
        (["--bpcer", 0.1], {"score": HONEST * 100}, "outside 0 to 1"),
        (["--bpcer", 0.1], {"score": np.ones(100)}, "No threshold gives"),
        (["--bpcer", 0.1], {"model": "other@12345678"}, "another detector"),
        (["--bpcer", 0.1], {"score": [0.2] * 100, "image": "one.jpg"}, "there are 1."),
    ],
)
def test_scores_that_cannot_set_the_threshold_are_refused(calibrated, tmp_path, options, columns, reason):
    assert reason in calibrated(*options, **{"score": HONEST} | columns).stderr
    assert not (tmp_path / "out").exists()


def test_two_commands_lead_from_honest_photos_to_a_list(run, portraits, tmp_path):
    model, photos = write_onnx_detector(tmp_path / "red.onnx"), tmp_path / "photos"
    (honest := photos / "bonafide").mkdir(parents=True)
    for number in range(12):
        PIL.Image.fromarray(portraits[0][::4, ::4]).point(lambda x, n=number: x - 5 * n).save(honest / f"{number}.png")
    shutil.copy(honest / "0.png", honest / "copy.png")
    (honest / "broken.jpg").touch()

    def calibrate_on(folder, name, rate=("--bpcer", 0.25), model=model):
        return run("calibrate", "detector", model, folder, "-o", tmp_path / name, *rate)

    outcome = calibrate_on(honest, "ours")
    assert "flagged 3 of 12" in outcome.stdout and "broken.jpg" in outcome.stderr
    assert run("score", honest, "--model", tmp_path / "ours", "-o", tmp_path / "list.csv").code == 0
    assert pd.read_csv(tmp_path / "list.csv")["verdict"].tolist().count("morph") == 4  # with the copy

    assert "needs a probe" in calibrate_on(honest, "other", model="shipped:differential").stderr
    (photos / "morphs_v2").mkdir()
    PIL.Image.fromarray(portraits[0][::4, ::4]).point(lambda x: x + 30).save(photos / "morphs_v2" / "m.png")
    assert "label is unknown" in calibrate_on(photos, "other").stderr
    (photos / "morphs_v2").rename(photos / "Morphs")
    assert "cleared 0 of 1 morphs" in calibrate_on(photos, "other", rate=()).stdout


def test_a_threshold_for_5_percent_holds_on_other_real_people(shared_data):
    results = synmorph.score(sorted((shared_data / "official").glob("*/portrait.jpg")))
    scores, rng, rates = np.array([one["score"] for one in results if "score" in one]), np.random.default_rng(0), []
    for _ in range(300):
        first, second = np.array_split(rng.permutation(scores), 2)
        rates.append(np.mean(second >= calibrate(first, np.empty(0), bpcer=0.05).threshold))
    print(f"{len(scores)} of {len(results)} scored; mean BPCER on the other half {np.mean(rates):.2%}")
    assert len(scores) > 200 and 0.03 <= np.mean(rates) <= 0.06
