import json
import os
import shutil

import numpy as np
import pandas as pd
import PIL.Image
import pytest

import synmorph
from synmorph.datasets.manifest import ManifestRow
from synmorph.faces.attributes import Portrait
from synmorph.faces.pose import landmark_pose
from synmorph.faces.processing import FINISHES
from synmorph.generators.directions import Directions
from synmorph.identities.controls import make_controls
from synmorph.io.folder import Folder
from synmorph.io.lock import sole_writer
from synmorph.recognition.protocol import distance, distance_matrix
from synmorph.weights import store
from tests.conftest import QUICK

SMALL = ("--config", QUICK, "--set", "mated.kinds=ifgd")


@pytest.fixture(scope="module")
def manifest(tiny_dataset):
    return pd.read_parquet(tiny_dataset / "manifest.parquet").set_index("id")


@pytest.fixture(scope="module")
def reread(tiny_dataset, manifest, toolkit):
    """Each bona fide image's face and embedding, from its stored file alone."""
    sface, found = toolkit.recogniser("sface"), {}
    for key, path in manifest.query("label == 'bonafide' and kind != 'control'")["path"].items():
        face = toolkit.face_locator.find(image := np.array(PIL.Image.open(tiny_dataset / path)))
        found[key] = Portrait(image, face), landmark_pose(face), sface.embed([sface.crop(image, face)])[0]
    return found


def modified(folder):
    return {file: file.stat().st_mtime_ns for file in folder.glob("images/*/*/*.png")}


def test_it_makes_what_the_dry_run_says(run, tiny_dataset, manifest):
    plan = run("build", tiny_dataset, "--dry-run", "--json").json
    assert manifest["method"].value_counts().to_dict() == plan["morphs"]
    assert manifest.query("kind == 'base'")["split"].value_counts().to_dict() == plan["splits"]
    assert plan["images"] - 3 <= len(manifest) <= plan["images"] and 0 < plan["hours"] < 1
    assert plan["bytes"] == pytest.approx(sum(file.stat().st_size for file in modified(tiny_dataset)), rel=0.06)
    assert synmorph.verify(tiny_dataset).ok


def test_bases_are_distinct_balanced_passport_photos(manifest, reread):
    bases = manifest.query("kind == 'base'")
    assert bases["gender"].value_counts().tolist() == [6, 6]
    embeddings = np.stack([reread[key][2] for key in bases.index])
    assert distance_matrix(embeddings, embeddings)[np.triu_indices(12, 1)].min() >= 0.588
    for key in manifest.query("kind in ('base', 'ifgs')").index:
        portrait, pose, _ = reread[key]
        assert max(abs(pose.yaw), abs(pose.pitch)) <= 5 and portrait.eye_opening >= 0.2 and portrait.bridge_edge <= 10


def test_mated_samples_are_other_pictures_of_the_same_adult(tiny_dataset, manifest, reread):
    mated, latents = manifest.query("kind in ('ifgs', 'ifgd', 'frpca')"), synmorph.Dataset(tiny_dataset).latents()
    distances = [distance(reread[key][2], reread[f"{person}-base"][2]) for key, person in mated["identity"].items()]
    assert max(distances) <= 0.45 and np.median(distances) > 0.1
    predicted = Directions.read().predict(np.stack([latents[key] for key in reread]))
    assert predicted["age"].min() > 29.99 and predicted["minor"].max() < 0.101
    assert all(json.loads(edits) for edits in mated["edits"])


def test_all_methods_share_pairs_within_a_gender_and_a_split(manifest):
    morphs = manifest.query("label == 'morph'")
    for parent in ("parent_a", "parent_b"):
        assert (manifest.loc[morphs[parent], ["gender", "split"]].to_numpy() == morphs[["gender", "split"]]).all(
            axis=None
        )
    pairs = {method: set(rows["parent_a"] + rows["parent_b"]) for method, rows in morphs.groupby("method")}
    assert pairs["mipgan"] < pairs["ubo"] == pairs["opencv"] == pairs["varied"] == pairs["latent"]


def test_no_file_gives_its_label_away_and_all_are_marked(tiny_dataset, manifest):
    def history(path):
        with PIL.Image.open(tiny_dataset / path) as picture:
            return (tiny_dataset / path).stat().st_size, picture.size, picture.mode, str(picture.info)

    [(_, size, _, metadata)] = set(map(history, manifest["path"]))
    assert size == (1024, 1024) and "digitalsourcetype/trainedAlgorithmicMedia" in metadata
    assert "non-commercial" in (tiny_dataset / "README.md").read_text()


def test_the_torch_dataset_gives_images_and_labels(tiny_dataset, manifest):
    images = synmorph.MorphDataset(tiny_dataset, "test", "role == 'enrolment'", lambda image: image[:, ::2, ::2])
    assert len(images) == len(manifest.query("split == 'test' and role == 'enrolment'"))
    assert images[0][0].shape == (3, 512, 512)
    assert [images[place][1] for place in range(len(images))] == (images.rows["label"] == "morph").tolist()


def test_a_dataset_grows_by_stage_kind_and_method(in_process, run, tmp_path):
    assert run("build", tmp_path, *SMALL, "--until", "identities", "--json").json["images"] == 4
    bases = modified(tmp_path)
    assert run("build", tmp_path, "--json").json["morphs"] == {"ubo": 2}
    grown = run("build", tmp_path, "--methods", "latent", "--set", "mated.kinds=frpca", "--json").json
    assert set(grown["counts"]) == {"base", "ifgd", "frpca", "ubo", "latent"}
    assert bases.items() <= modified(tmp_path).items()


def test_a_changed_config_a_second_writer_and_a_strangers_folder_are_refused(run, dataset_copy, tmp_path):
    before = modified(dataset_copy), (dataset_copy / "dataset.json").read_text()
    assert "identities.count from 12 to 10" in run("build", dataset_copy, "--identities", 10).stderr
    with sole_writer(Folder(dataset_copy)):
        assert "Another process is writing" in run("build", dataset_copy).stderr
    assert (modified(dataset_copy), (dataset_copy / "dataset.json").read_text()) == before
    (tmp_path / "README.md").write_text("mine")
    assert "already holds other files" in run("build", tmp_path).stderr


@pytest.mark.parametrize(
    ("setting", "named"),
    [("models.recogniser=dlib", "identities.min_distance"), ("identities.truncation=0.01", "identities.truncation")],
)
def test_an_unreachable_threshold_is_refused_and_leaves_the_folder_free(in_process, run, tmp_path, setting, named):
    outcome = run(
        "build",
        tmp_path,
        "--config",
        QUICK,
        "--identities",
        16,
        "--set",
        "identities.min_distance=0.45",
        "--set",
        setting,
    )
    assert outcome.code == 1 and named in outcome.stderr
    assert not list(tmp_path.glob("[!.]*"))


def test_a_build_that_keeps_rejecting_stops_and_says_why(in_process, run, tmp_path):
    outcome = run("build", tmp_path, *SMALL, "--set", "passport.min_eye_opening=0.9", "--set", "identities.patience=4")
    assert "closed eyes" in outcome.stderr and "identities.patience" in outcome.stderr


def test_a_damaged_model_is_named_before_anything_is_written(run, tmp_path, monkeypatch):
    shutil.copytree(store.root(), tmp_path / "models", copy_function=os.symlink)
    (file := tmp_path / "models" / store.record("sface").filename).unlink()
    file.write_bytes(b"cut short")
    monkeypatch.setenv("SYNMORPH_MODELS", str(tmp_path / "models"))
    assert f"Damaged model file: {file}" in run("build", tmp_path / "out", *SMALL).stderr
    assert not (tmp_path / "out").exists()


def test_verify_names_what_is_missing_or_damaged(run, dataset_copy, manifest):
    lost, changed = manifest["path"].iloc[[3, -1]]
    (dataset_copy / lost).unlink()
    (dataset_copy / changed).write_bytes((dataset_copy / changed).read_bytes()[:-1])
    outcome = run("verify", dataset_copy)
    assert outcome.code == 1 and f"{lost} is missing" in outcome.stdout and f"{changed} is damaged" in outcome.stdout
    assert "synmorph repair" in outcome.stdout


def test_verify_checks_side_tables_and_parents_splits(dataset_copy, manifest):
    (dataset_copy / "latents/base.parquet").unlink()
    first, second, *_ = sorted(dataset_copy.glob("landmarks/ifgs-*"))
    shutil.copy(first, second)
    (dataset_copy / "landmarks/cache-0.parquet").write_text("cut short")
    morph, other = (
        manifest.query("method == 'ubo' and split == 'dev'").index[0],
        manifest.query("split == 'test'").index[0],
    )
    manifest.assign(parent_a=manifest["parent_a"].mask(manifest.index == morph, other)).to_parquet(
        dataset_copy / "manifest.parquet"
    )
    assert sorted(synmorph.verify(dataset_copy).problems) == [
        "landmarks/cache-0.parquet is damaged",
        f"landmarks/{second.name} is damaged",
        "latents/base.parquet is missing",
        f"{morph} lies in another split than its parent image {other}",
    ]


def test_rows_say_how_their_images_were_made(manifest):
    shares = manifest.groupby("method")[["alpha", "alpha_texture"]].agg(set)
    assert shares.loc["ubo"].tolist() == [{0.56}, {0.6}] and shares.loc["opencv"].tolist() == [{0.5}, {0.5}]
    scanned = manifest["processing"].str.contains("print-scan", na=False)
    assert (scanned == (manifest["medium"] == "print-scan")).all()
    base = ManifestRow(id="base", kind="base", identity="a", source="")
    controls = make_controls(0, len(FINISHES), [base], lambda _: np.zeros((32, 32, 3), np.uint8))
    assert [row.processing for row, _ in controls if row.medium == "print-scan"] == ["print-scan"]


def test_a_newer_format_is_refused(run, tmp_path):
    (tmp_path / "dataset.json").write_text('{"format_version": 99}')
    assert "Upgrade synmorph" in run("verify", tmp_path).stderr
