import hashlib
import json
import shutil

import numpy as np
import pandas as pd
import PIL.Image
import pytest
import safetensors.numpy

from synmorph.api.scoring import score
from synmorph.detectors.model import TRUST, load_model, read_model_info
from synmorph.detectors.scoring.verdicts import COLUMNS
from synmorph.errors import SynmorphError
from synmorph.faces.acquisition import acquire
from tests.detector_models import write_tiny_models


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    return write_tiny_models(tmp_path_factory.mktemp("models"))


@pytest.fixture(scope="module")
def photos(portraits, tmp_path_factory):
    folder = tmp_path_factory.mktemp("photos")
    for name, image in (("a.JPG", portraits[0]), ("b.jpg", portraits[2]), ("blank.png", np.zeros((99, 99), np.uint8))):
        PIL.Image.fromarray(image).save(folder / name)
    (folder / "text.png").write_text("no image")
    (folder / "Thumbs.db").touch()
    return folder


def amended(model, folder, **changes):
    copy = shutil.copytree(model, folder / "copy")
    (copy / "model.json").write_text(json.dumps(json.loads((copy / "model.json").read_text()) | changes))
    return copy


def test_scoring_a_folder_goes_on_past_bad_files(models, photos, run):
    results = run("score", photos, photos / "absent.png", "--model", models[0], "--json").json
    assert [sorted(one) for one in results] == [sorted(["path", *COLUMNS])] * 2 + [["error", "path"]] * 3
    assert "no face" in results[2]["error"]
    assert run("score", photos / "text.png", "--model", models[0]).code == 1


def test_trials_keep_their_columns_and_rows(models, photos, run, tmp_path):
    trials = photos / "trials.csv"
    trials.write_text("Image;probe;note\na.JPG;a.JPG;same\na.JPG;b.jpg;other\ntext.png;a.JPG;bad\nb.jpg;;alone\n")
    summary = run("score", "--trials", trials, "--model", models[1], "-o", tmp_path / "out.csv", "--json").json
    scored = pd.read_csv(tmp_path / "out.csv", index_col="note")
    assert (summary["scored"], summary["failed"]) == (2, 2)
    assert scored["is_morph"][:2].tolist() == [False, True] and scored["score"][2:].isna().all()
    assert "probe is not named" in scored["error"]["alone"]
    assert "one of the inputs" in run("score", "--trials", trials, "--model", models[1], "-o", trials).stderr


@pytest.mark.parametrize("which", [0, 1])
def test_a_batch_changes_no_score(which, models, portraits, toolkit):
    model, parents = (
        load_model(models[which], toolkit),
        [acquire(toolkit.face_locator, one, "portrait") for one in portraits],
    )
    prepared = [model.prepare(parent, parents[0]) for parent in parents * 2]
    np.testing.assert_allclose(model.score(prepared), [model.score([one])[0] for one in prepared], atol=1e-5)


def test_the_wrong_kind_of_call_is_explained(models, photos, run):
    photo = photos / "b.jpg"
    assert "--probe" in run("score", photo, "--model", models[1]).stderr
    assert "takes no probe" in run("score", photo, "--probe", photo, "--model", models[0]).stderr
    assert "not a trained model" in run("score", photo, "--model", photos).stderr
    assert "no face" in run("score", photo, "--probe", photos / "blank.png", "--model", models[1]).stderr


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"format": 2}, "newer synmorph"),
        ({"threshold": "high"}, "no valid threshold"),
        ({"weights_sha256": "0"}, "does not match its SHA-256"),
        ({"encoding": "embeddings-0"}, "another file for its recogniser"),
        ({"settings": {"recogniser": "absent_module:Recogniser"}}, TRUST),
    ],
)
def test_a_model_that_cannot_be_relied_on_is_refused(changes, message, models, toolkit, tmp_path):
    with pytest.raises(SynmorphError, match=message):
        load_model(amended(models[1], tmp_path, **changes), toolkit)


def test_the_name_follows_the_threshold(models, tmp_path):
    assert read_model_info(amended(models[1], tmp_path, threshold=0.9)).name != read_model_info(models[1]).name


def test_format_1_still_opens(portraits, toolkit, tmp_path):
    """Written out by hand, so that a change to the writer cannot hide one to the format."""
    weights = safetensors.numpy.save({"normal": np.ones(128), "intercept": np.log([3.0])})
    info = {
        "format": 1,
        "synmorph": "0.1.0",
        "detector": "ddfr",
        "differential": True,
        "settings": {"recogniser": "sface", "kernel": "linear", "c": 1, "max_trials": 20000},
        "threshold": 0.7,
        "encoding": "embeddings-fb143eea07838aa532d1c95df5f69899974ea0140e1fba05e94204be13ed74ee",
        "models": ["yunet", "dlib-landmarks", "sface"],
        "weights_sha256": hashlib.sha256(weights).hexdigest(),
    }
    (tmp_path / "weights.safetensors").write_bytes(weights)
    (tmp_path / "model.json").write_text(json.dumps(info))
    [result] = score(portraits[0], portraits[0], model=tmp_path)
    assert (result["path"], result["score"], result["is_morph"]) == (None, pytest.approx(0.75, abs=1e-5), True)
