"""What each released format stored must open, whole, for ever. Add to `tests/formats`; never change what is there."""

import json
import shutil
from pathlib import Path

import pytest

import synmorph

VERSIONS = sorted((Path(__file__).parent / "formats").iterdir())
each_version = pytest.mark.parametrize("stored", VERSIONS, ids=lambda folder: folder.name)


@each_version
def test_the_dataset_opens_and_can_still_grow(stored, cluster, tmp_path):
    copy = shutil.copytree(stored / "dataset", tmp_path / "dataset")
    dataset, expected = synmorph.Dataset(copy), json.loads((stored / "expected.json").read_text())
    assert dataset.manifest["id"].tolist() == expected["ids"] and synmorph.verify(copy).ok
    assert all(dataset.image(row.path).shape == (row.height, row.width, 3) for row in dataset.manifest.itertuples())
    grown = synmorph.build(copy, methods="opencv").manifest
    assert set(dataset.manifest["sha256"]) < set(grown["sha256"]) and "opencv" in set(grown["method"])


@each_version
def test_the_detectors_give_the_scores_that_they_gave(stored):
    for trial in json.loads((stored / "expected.json").read_text())["scores"]:
        image, probe = (trial[role] and stored / "dataset" / trial[role] for role in ("image", "probe"))
        [result] = synmorph.score(image, probe, model=stored / trial["model"])
        assert result["score"] == pytest.approx(trial["score"], abs=0.02)  # landmarks round differently by processor
