"""A further build never destroys or undoes what is in the folder."""

import json
import shutil
import subprocess

import pandas as pd
import PIL.Image
import pytest

import synmorph
from tests.build.test_plan import build_here
from tests.conftest import QUICK, snapshot, tasks_in_process
from tests.in_process import InProcess, Interrupted

FEW = ("--config", QUICK)
pytestmark = pytest.mark.usefixtures("in_process")


def manifest_of(folder):
    return pd.read_parquet(folder / "manifest.parquet")


@pytest.fixture(scope="module")
def built(toolkit, run, tmp_path_factory):
    folder = tmp_path_factory.mktemp("few") / "set"
    with tasks_in_process(toolkit):
        outcome = run("build", folder, *FEW)
    assert outcome.code == 0, outcome.stderr
    return folder, outcome


@pytest.fixture
def few(built, tmp_path):
    return shutil.copytree(built[0], tmp_path / "few")


def test_a_build_says_which_splits_are_empty(built):
    assert "These splits are empty: dev, test." in built[1].stderr


def test_a_bad_photo_to_avoid_stops_a_resumed_build_and_keeps_its_work(run, toolkit, portraits, tmp_path):
    (photos := tmp_path / "photos").mkdir()
    PIL.Image.fromarray(portraits[1]).save(photos / "a.jpg")
    with pytest.raises(Interrupted):
        settings = {"identities.avoid": str(photos), "morphs.methods": []}
        build_here(InProcess(toolkit, stop_after=4), tmp_path / "out", **settings)
    before = snapshot(tmp_path / "out")
    (photos / "cut.jpg").write_bytes((photos / "a.jpg").read_bytes()[:2000])
    outcome = run("build", tmp_path / "out")
    assert outcome.code == 1 and "cut.jpg" in outcome.stderr
    assert snapshot(tmp_path / "out") == before and any(name.startswith("images/") for name in before)
    (photos / "cut.jpg").unlink()
    assert run("build", tmp_path / "out", "--json").json["identities"] == 4


def test_a_candidate_with_no_latent_of_that_age_is_only_a_rejection(toolkit, tmp_path, monkeypatch):
    monkeypatch.setattr("synmorph.identities.base.MAX_DRAWS", 64)  # so that it happens among a few candidates
    settings = {"identities.min_age": 55, "morphs.methods": []}
    dataset = build_here(InProcess(toolkit), tmp_path, **settings)
    assert len(dataset) == 4 and dataset.info.rejections["base: no latent of that age and gender"]


@pytest.mark.parametrize("lost", [["parts"], ["parts", "shards.parquet", "pairs.parquet"], ["shards.parquet"]], ids=str)
def test_no_row_is_lost_with_the_parts(run, few, lost):
    before, images = manifest_of(few), snapshot(few / "images")
    for name in lost:
        (shutil.rmtree if (few / name).is_dir() else type(few).unlink)(few / name)
    assert run("build", few, "--methods", "opencv").code == 0
    after = manifest_of(few)
    pd.testing.assert_frame_equal(after[: len(before)], before)
    assert set(after["method"][len(before) :]) == {"opencv"} and images.items() <= snapshot(few / "images").items()
    assert synmorph.verify(few).ok


def test_edits_to_the_manifest_are_kept(run, few):
    edited = manifest_of(few).assign(reviewed=True, grade=range(6))[:-1].set_axis(list("abcde"))
    edited.to_parquet(few / "manifest.parquet")
    assert run("build", few, "--methods", "opencv").code == 0
    after = manifest_of(few)
    assert after["id"][:5].tolist() == edited["id"].tolist() and after["method"][5:].tolist() == ["opencv"] * 2
    assert after["grade"][:5].tolist() == [0, 1, 2, 3, 4] and after["grade"][5:].isna().all()
    assert list(after.columns) == list(edited.columns)


def test_a_sync_tools_copies_are_not_shards(run, few):
    [part] = few.glob("parts/morph-*")
    for name in (f"{part.stem} (conflicted copy)", f"{part.stem}.sync-conflict-20270101-ABC", f"{part.stem}-LAPTOP"):
        shutil.copy(part, part.with_name(f"{name}.parquet"))
    (few / "parts" / "notes.parquet").write_text("cut short")
    assert run("build", few, "--methods", "opencv", "--json").json["morphs"] == {"ubo": 2, "opencv": 2}


def test_a_method_with_no_finished_shard_leaves_no_trace(run, few):
    before = snapshot(few)
    assert (
        "gives none"
        in run("build", few, "--methods", "mipgan", "--set", "morphs.mipgan.recogniser=deepface:SFace").stderr
    )
    (few / "images/morph/00").mkdir()
    (few / "images/morph/00/mipgan-a+b.png").write_text("written just before a kill")
    assert run("build", few, "--json").json["morphs"] == {"ubo": 2}
    assert snapshot(few).keys() == before.keys() and snapshot(few)["dataset.json"] == before["dataset.json"]
    assert run("build", few, "--methods", "mipgan", "--set", "morphs.mipgan.steps=0", "--json").json["morphs"]["mipgan"]


def test_of_two_interrupted_methods_only_the_one_with_a_finished_shard_is_resumed(run, toolkit, few):
    with pytest.raises(Interrupted):
        build_here(InProcess(toolkit, stop_after=1), few, **{"morphs.methods": "ubo,opencv,varied"})
    assert run("build", few, "--json").json["morphs"] == {"ubo": 2, "opencv": 2}
    assert json.loads((few / "dataset.json").read_text())["config"]["morphs"]["methods"] == ["ubo", "opencv"]


def test_ifgs_samples_cannot_come_after_the_morphs(run, few):
    before = snapshot(few)
    assert "cannot gain ifgs samples" in run("build", few, "--set", "mated.kinds=ifgs").stderr
    assert snapshot(few) == before


def test_nothing_is_made_from_a_damaged_parent(run, few):
    first, second = manifest_of(few)["path"][:2]
    shutil.copy(few / second, few / first)
    outcome = run("build", few, "--methods", "opencv")
    assert outcome.code == 1 and "synmorph repair" in outcome.stderr


def test_nobody_is_morphed_with_themselves(run, few, tmp_path):
    person = manifest_of(few)["identity"][0]
    (tmp_path / "pairs.csv").write_text(f"identity,identity_b\n{person},{person}\n")
    assert "one person gives no morph" in run("build", few, "--pairs", tmp_path / "pairs.csv").stderr
    assert "one person gives no morph" in run("build", few, "--set", "pairs.listed=[[a, a]]").stderr


def test_a_build_that_cannot_fit_does_not_start_and_a_disk_that_fills_loses_nothing(run, toolkit, tmp_path):
    def mount(*arguments):
        return subprocess.run(["mount", *arguments, tmp_path], capture_output=True).returncode

    if mount("-t", "tmpfs", "-o", "size=10m", "tmpfs"):
        pytest.skip("a small disk cannot be mounted here")
    try:
        outcome = run("build", tmp_path, *FEW)
        assert outcome.code == 1 and "needs about 0.02 GB" in outcome.stderr and not snapshot(tmp_path)

        class Filling(InProcess):
            def map(self, job, tasks, resource):
                if job.__name__ == "render_morphs":
                    used = shutil.disk_usage(tmp_path).used
                    assert not mount("-o", f"remount,size={used + (1 << 20)}")
                return super().map(job, tasks, resource)

        assert not mount("-o", "remount,size=100m")
        with pytest.raises(synmorph.SynmorphError, match="No space left"):
            build_here(Filling(toolkit), tmp_path)
        finished = snapshot(tmp_path / "images")
        assert not mount("-o", "remount,size=100m")
        assert run("build", tmp_path).code == 0 and synmorph.verify(tmp_path).ok
        assert finished and finished.items() <= snapshot(tmp_path / "images").items()
    finally:
        subprocess.run(["umount", "--lazy", tmp_path], check=True)
