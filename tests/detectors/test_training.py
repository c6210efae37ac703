import json
import subprocess
import sys

import pytest

from synmorph.api.scoring import score
from synmorph.api.training import train
from synmorph.detectors.model import read_model_info
from synmorph.errors import SynmorphError
from tests.conftest import tasks_in_process


@pytest.fixture(scope="module")
def swept(tiny_dataset, small, toolkit, tmp_path_factory):
    folder = tmp_path_factory.mktemp("models") / "swept"
    settings = small | {"optimiser": "sgd", "learning_rate": [1e-3, 1e-2, 1e30], "data.methods": "ubo"}
    with tasks_in_process(toolkit):
        train(tiny_dataset, folder, detector="xception", settings=settings)
    return folder, settings


def test_a_sweep_keeps_the_best_on_dev_and_outlives_a_divergence(swept):
    info = read_model_info(swept[0])
    *finished, diverged = info.training["sweep"]
    best = max(finished, key=lambda one: (round(one["auc"], 9), one["gap"]))
    assert "diverged" in diverged["error"]
    assert (info.settings["learning_rate"], info.threshold) == (best["learning_rate"], best["threshold"])
    assert {file.name for file in swept[0].iterdir()} - {".lock"} == {"README.md", "model.json", "weights.safetensors"}


def test_training_again_changes_nothing(swept, tiny_dataset, run):
    folder, settings = swept
    before = (folder / "model.json").stat().st_mtime_ns
    train(tiny_dataset, folder, detector="xception", settings=settings)
    assert "other data or settings" in run("train", tiny_dataset, "--detector", "ddfr", "-o", folder).stderr
    assert (folder / "model.json").stat().st_mtime_ns == before


def test_a_new_process_gives_the_same_scores_and_starts_no_ray(swept, tiny, tiny_dataset):
    photos = [str(tiny_dataset / path) for path in tiny.manifest["path"][:3]]
    code = (
        "import json, sys; from synmorph.api.scoring import score; "
        "print(json.dumps([score(sys.argv[2:], model=sys.argv[1]), 'ray' in sys.modules]))"
    )
    printed = subprocess.run([sys.executable, "-c", code, swept[0], *photos], capture_output=True, check=True).stdout
    (there, has_ray), here = json.loads(printed), score(photos, model=swept[0])
    assert [one["score"] for one in there] == pytest.approx([one["score"] for one in here], abs=1e-6)
    assert not has_ray


def test_ddfr_trains_from_the_command(tiny, tiny_dataset, in_process, run, tmp_path):
    trained = run("train", tiny_dataset, "--detector", "ddfr", "--methods", "ubo", "-o", tmp_path / "m", "--json").json
    assert {row["type"] for row in trained["training"]["data"]} == {"base", "ifgs", "ubo"}
    assert {row["split"] for row in trained["training"]["data"]} == {"train", "dev"}
    assert str(tiny_dataset) not in (tmp_path / "m" / "model.json").read_text()
    same, stranger = (tiny_dataset / path for path in tiny.manifest.query("kind == 'base'")["path"][:2])
    results = run("score", same, stranger, "--probe", same, "--model", tmp_path / "m", "--json").json
    assert [one["is_morph"] for one in results] == [False, True]


def test_a_dataset_with_no_room_for_a_cache_still_trains(rewritten, small, in_process, tmp_path):
    folder = rewritten(lambda rows: rows.query("(kind in ['base', 'ifgs'] or method == 'ubo') and split != 'test'"))
    (folder / "cache").write_text("a file in the way")
    assert train(folder, tmp_path / "model", detector="siamese", settings=small).detector == "siamese"


@pytest.mark.parametrize(
    ("keep", "detector", "message"),
    [
        ("label == 'bonafide'", "siamese", "train split of .* has no usable morph"),
        ("label == 'morph'", "siamese", "has no usable bona fide image"),
        ("split != 'dev'", "ddfr", "dev split of .* threshold"),
        ("role == 'enrolment'", "distance", "has no probes"),
    ],
)
def test_a_dataset_that_cannot_train_says_what_it_lacks(keep, detector, message, rewritten, tmp_path):
    with pytest.raises(SynmorphError, match=message):
        train(rewritten(lambda manifest: manifest.query(keep)), tmp_path / "model", detector=detector)
    assert not (tmp_path / "model").exists()


def test_people_tested_in_one_dataset_cannot_be_trained_on_in_another(
    tiny_dataset, rewritten, in_process, run, tmp_path
):
    swapped = rewritten(lambda rows: rows.assign(split=rows["split"].replace({"dev": "test", "test": "dev"})))
    command = ("train", tiny_dataset, swapped, "--detector", "distance", "-o", tmp_path / "model")
    assert "--set overlap=identity,parent,image" in run(*command).stderr
    assert run(*command, "--set", "overlap=identity,parent,image").code == 0
    assert "overlap" in (tmp_path / "model" / "README.md").read_text()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--detector", "nonesuch"], "Choose from: texture"),
        (["--detector", "ddfr", "--set", "kernal=rbf"], "did you mean kernel"),
        (["--detector", "ddfr", "--methods", "webmorph"], "no webmorph morphs"),
        (["--detector", "ddfr"], "already holds other files"),
    ],
)
def test_bad_arguments_are_named(arguments, message, tiny_dataset, run, tmp_path):
    (tmp_path / "README.md").write_text("mine")
    outcome = run("train", tiny_dataset, "-o", tmp_path, *arguments)
    assert outcome.code == 1 and message in outcome.stderr
    assert (tmp_path / "README.md").read_text() == "mine"
