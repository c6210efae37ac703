"""What each released format stored must open, whole, for ever. Add to `tests/formats`; never change what is there."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest

import synmorph
from synmorph.config.build import Config
from synmorph.datasets.info import DatasetInfo
from synmorph.io.folder import Folder
from synmorph.io.settings import flatten
from tests.conftest import snapshot

VERSIONS = sorted((Path(__file__).parent / "formats").iterdir())
each_version = pytest.mark.parametrize("stored", VERSIONS, ids=lambda folder: folder.name)


@each_version
def test_the_dataset_opens_and_can_still_grow(stored, in_process, tmp_path):
    copy = shutil.copytree(stored / "dataset", tmp_path / "dataset")
    dataset, expected = synmorph.Dataset(copy), json.loads((stored / "expected.json").read_text())
    assert dataset.manifest["id"].tolist() == expected["ids"] and synmorph.verify(copy).ok
    assert all(dataset.image(row.path).shape == (row.height, row.width, 3) for row in dataset.manifest.itertuples())
    grown = synmorph.build(copy, methods="opencv").manifest
    assert set(dataset.manifest["sha256"]) < set(grown["sha256"]) and "opencv" in set(grown["method"])


@each_version
def test_a_half_built_dataset_resumes_with_its_own_settings(stored, in_process, tmp_path):
    copy = shutil.copytree(stored / "half-built", tmp_path / "dataset")
    expected, images = json.loads((stored / "half-built.json").read_text()), snapshot(copy / "images")
    dataset = synmorph.build(copy)
    assert dataset.manifest[["id", "path", "split"]].to_dict("records") == expected
    assert images.items() <= snapshot(copy / "images").items() and synmorph.verify(copy).ok
    assert dataset.info.compressed and set(dataset.manifest["height"]) == {1024}


@each_version
def test_the_upgrade_leaves_no_setting_to_todays_default(stored):
    """A setting that is added needs a line in `datasets/upgrades.py`, or old datasets would resume with its default."""
    upgraded = DatasetInfo.read(Folder(stored / "half-built")).config
    assert dict(flatten(Config().model_dump())).keys() <= dict(flatten(upgraded)).keys()


def test_a_row_that_was_dropped_from_a_format_1_manifest_stays_dropped(in_process, tmp_path):
    copy = shutil.copytree(VERSIONS[0] / "dataset", tmp_path / "dataset")
    pd.read_parquet(copy / "manifest.parquet").query("label == 'bonafide'").to_parquet(copy / "manifest.parquet")
    assert synmorph.build(copy, methods="opencv").morph_counts() == {"opencv": 2}


def test_a_format_1_dataset_loses_no_row_with_its_parts(in_process, tmp_path):
    copy = shutil.copytree(VERSIONS[0] / "dataset", tmp_path / "dataset")
    before = synmorph.Dataset(copy).manifest
    shutil.rmtree(copy / "parts")
    after = synmorph.build(copy, methods="opencv").manifest
    assert after["sha256"][: len(before)].equals(before["sha256"]) and len(after) == len(before) + 2
    assert synmorph.verify(copy).ok


@each_version
def test_the_detectors_give_the_scores_that_they_gave(stored):
    for trial in json.loads((stored / "expected.json").read_text())["scores"]:
        image, probe = (trial[role] and stored / "dataset" / trial[role] for role in ("image", "probe"))
        [result] = synmorph.score(image, probe, model=stored / trial["model"])
        assert result["score"] == pytest.approx(trial["score"], abs=0.02)  # landmarks round differently by processor
