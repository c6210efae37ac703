"""The caches of features and of detectors' inputs, run in this process on a few images."""

import hashlib
import shutil

import numpy as np
import pandas as pd
import pytest

from synmorph.datasets import feature_cache, integrity
from synmorph.datasets.features import embedding, gather_features
from synmorph.datasets.integrity import DamagedDataset
from synmorph.datasets.trials import trials_of_images
from synmorph.detectors.catalogue import make_detector
from synmorph.detectors.training.input_store import InputStore
from synmorph.detectors.training.trials import with_files
from synmorph.errors import SynmorphError
from synmorph.io.folder import Folder
from synmorph.runtime.executor import Resource


@pytest.fixture
def few(tiny, tiny_dataset, tmp_path):
    """A folder with two base images and no side tables, and their rows."""
    rows = tiny.manifest.query("kind == 'base'").head(2).reset_index(drop=True)
    for path in rows["path"]:
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(tiny_dataset / path, tmp_path / path)
    return Folder(tmp_path), rows


def embed(in_process, folder, rows):
    found, measured = gather_features(in_process, folder, rows, [embedding("sface")], in_process.toolkit)
    return [found["sface"][key] for key in rows["id"]], measured


def test_features_are_computed_once_and_stay_readable_by_pandas(few, in_process, tmp_path):
    (first, measured), (again, measured_again) = embed(in_process, *few), embed(in_process, *few)
    assert (measured, measured_again) == (2, 0) and np.array_equal(first, again)
    stored = pd.read_parquet(tmp_path / "landmarks")
    assert stored["id"].tolist() == few[1]["id"].tolist() and stored["vector"].map(len).tolist() == [136, 136]


def test_what_the_build_stored_is_not_computed_again(tiny, in_process):
    assert embed(in_process, tiny.folder, tiny.manifest.query("kind == 'base'"))[1] == 0


def test_landmarks_take_no_gpu_and_embeddings_a_share(few, in_process):
    gather_features(in_process, *few, [])
    embed(in_process, *few)
    assert [resource for _, resource in in_process.ran] == [Resource.CORE, Resource.GPU_SHARE]


def test_an_id_with_new_content_gets_new_features(few, in_process, tmp_path):
    folder, rows = few
    before, _ = embed(in_process, folder, rows)
    stranger = (tmp_path / rows["path"][1]).read_bytes() + b"\0"
    (tmp_path / rows["path"][0]).write_bytes(stranger)
    rows.loc[0, "sha256"] = hashlib.sha256(stranger).hexdigest()
    after, measured = embed(in_process, folder, rows)
    assert measured == 1 and np.allclose(after[0], before[1], atol=1e-3)


def test_another_release_or_a_damaged_part_is_computed_again_and_replaced(few, in_process, monkeypatch, tmp_path):
    embed(in_process, *few)
    monkeypatch.setattr(feature_cache, "VERSION", "99")
    assert embed(in_process, *few)[1] == 2
    [part] = (tmp_path / "landmarks").iterdir()
    part.write_bytes(part.read_bytes()[:100])
    assert embed(in_process, *few)[1] == 2 and len(pd.read_parquet(tmp_path / "landmarks")) == 2


@pytest.mark.parametrize("cached", [False, True])
@pytest.mark.parametrize("damage", ["missing", "does not match"])
def test_a_damaged_image_stops_the_work(damage, cached, few, in_process, monkeypatch, tmp_path):
    monkeypatch.setattr(integrity, "FILES_IN_A_TASK", 1 if damage == "missing" else 10)  # on workers, and here
    if cached:
        embed(in_process, *few)
    first, second = (tmp_path / path for path in few[1]["path"])
    first.unlink() if damage == "missing" else shutil.copy(second, first)
    with pytest.raises(DamagedDataset, match=f"{damage}.*synmorph verify.*synmorph repair"):
        embed(in_process, *few)


def test_cached_crops_do_not_hide_a_replaced_image(few, tiny, in_process, small, tmp_path):
    folder, rows = few
    trials = with_files(tiny, trials_of_images(rows)).assign(dataset=folder.location)
    detector = make_detector("xception", small, in_process.toolkit)
    for _ in range(2):
        InputStore(in_process, folder).gather([(detector, trials)])
    assert in_process.ran == {("_extract", Resource.CORE): 1, ("encode", Resource.CORE): 1}
    shutil.copy(*(tmp_path / path for path in rows["path"]))
    with pytest.raises(DamagedDataset):
        InputStore(in_process, folder).gather([(detector, trials)])


def test_a_truncated_cache_of_crops_is_named(few, tiny, in_process, small, tmp_path):
    trials = with_files(tiny, trials_of_images(few[1])).assign(dataset=few[0].location)
    detector, store = make_detector("xception", small, in_process.toolkit), InputStore(in_process, few[0])
    store.gather([(detector, trials)])
    [part] = tmp_path.glob("cache/*/*.npy")
    part.write_bytes(part.read_bytes()[:200])
    with pytest.raises(SynmorphError, match=r"is damaged\. Delete .*cache"):
        store.take(detector, trials)[0][[0]]
