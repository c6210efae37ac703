"""`texture` and `fused`: the models that come with the package, and their training."""

import numpy as np
import pandas as pd
import pytest

import synmorph
from synmorph.detectors.methods.simulation import simulate_photo
from synmorph.detectors.methods.texture_crop import texture_crop
from synmorph.detectors.model import SHIPPED, read_model_info
from synmorph.evaluation.det import DetCurve
from synmorph.faces.acquisition import acquire
from synmorph.faces.texture import texture_features


def test_they_are_small_and_have_seen_only_generated_faces():
    assert sum(file.stat().st_size for folder in SHIPPED.values() for file in folder.iterdir()) < 1e6
    for differential, folder in SHIPPED.items():
        info = read_model_info(folder)
        assert info.differential == differential
        assert {row["type"] for row in info.training["data"]} <= {"base", "ifgs", "ubo"}


@pytest.mark.parametrize("task", ["smad", "dmad"])
def test_with_no_model_named_they_tell_morphs_from_bona_fides(run, tiny_dataset, tmp_path, task):
    trials = synmorph.list_trials(tiny_dataset, task, attempts=1).query("type in ('base', 'ubo')")
    trials.to_csv(tmp_path / "trials.csv", index=False)
    assert run("score", "--trials", tmp_path / "trials.csv", "-o", tmp_path / "scores.csv").code == 0
    scored = pd.read_csv(tmp_path / "scores.csv")
    assert DetCurve.from_scores(*(rows["score"].to_numpy() for _, rows in scored.groupby("label"))).auc() > 0.75
    first = scored.iloc[0]
    [alone] = synmorph.score(first["image"], first["probe"] if task == "dmad" else None)
    assert alone["score"] == pytest.approx(first["score"], abs=1e-5)


def test_no_texture_makes_a_strangers_photo_bona_fide(portraits):
    rough = portraits[2] + np.random.default_rng(0).normal(0, 8, portraits[2].shape[:2])[..., None]
    [alone], [compared] = (synmorph.score(rough.clip(0, 255) / 255, probe) for probe in (None, portraits[0]))
    assert compared["is_morph"] and not alone["is_morph"]


def test_a_mirrored_face_has_the_same_texture(toolkit, portraits):
    shots = [
        texture_crop(acquire(toolkit.face_locator, image, ""), 384)
        for image in (portraits[0], portraits[0][:, ::-1], portraits[1])
    ]
    own, mirrored, other = (texture_features(shot.image, shot.face) for shot in shots)
    assert np.abs(own - mirrored).mean() < 0.25 * np.abs(own - other).mean()


def test_simulation_follows_its_seed_and_leaves_its_sources_alone(toolkit, portraits):
    first, second = (texture_crop(acquire(toolkit.face_locator, image, ""), 256) for image in portraits[:2])
    before = first.image.copy()
    one, again, other = (simulate_photo(first, second, 128, np.random.default_rng(seed)).image for seed in (0, 0, 1))
    assert np.array_equal(one, again) and not np.array_equal(one, other) and np.array_equal(first.image, before)


def test_both_retrain_and_fused_keeps_its_own_copy(rewritten, in_process, portraits, tmp_path):
    def few(rows):
        """`texture` simulates its own morphs, and `fused` needs only a threshold."""
        morphs = rows.query("method == 'ubo'").groupby("split").head(1)
        return pd.concat([rows.query("kind == 'base' or (kind == 'ifgd' and split == 'dev')"), morphs])

    dataset = rewritten(few)
    single, differential = tmp_path / "single", tmp_path / "differential"
    info = synmorph.train(dataset, single, detector="texture", settings={"images": 96})
    assert info.training["dev"]["auc"] > 0.55 and "that it simulated" in (single / "README.md").read_text()
    settings = {"texture": str(single), "data.attempts": 1}
    synmorph.train(dataset, differential, detector="fused", settings=settings)
    single.rename(tmp_path / "gone")
    mated, impostor = synmorph.score([portraits[0], portraits[1]], portraits[0], model=differential)
    assert mated["score"] < impostor["score"]


def test_a_threshold_is_set_on_the_users_own_scores(run, portraits, tmp_path):
    (scores := tmp_path / "scores.csv").write_text("label,score\nbonafide,0.97\nbonafide,\nmorph,0.99\n")
    arguments = ("calibrate", "detector", "shipped:single", scores, "-o", tmp_path / "mine")
    assert run(*arguments, "--json").json["threshold"] == pytest.approx(0.98)
    [ours], [theirs] = synmorph.score(portraits[0]), synmorph.score(portraits[0], model=tmp_path / "mine")
    assert theirs["score"] == ours["score"] and "scores.csv: 1 bona" in (tmp_path / "mine" / "README.md").read_text()
    assert "already holds" in run(*arguments).stderr
