"""Random sequences of operations, each killed at a random write and then run again, on a disk and on S3."""

import contextlib
import itertools
import shutil
import uuid
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import pytest

import synmorph
from synmorph.io.folder import Folder
from tests.cluster.test_s3 import bucket  # noqa: F401
from tests.conftest import QUICK, snapshot
from tests.in_process import Interrupted

FORMAT_1 = Path(__file__).parents[1] / "formats" / "1"


@contextlib.contextmanager
def killed_at(moment):
    """From that write or deletion on, nothing reaches the storage, as after a kill. The lock is spared."""
    changes = itertools.count()

    def mortal(change):
        def changed(folder, name, *rest):
            if not name.startswith((".lock", ".partial")) and next(changes) >= moment:
                raise Interrupted
            return change(folder, name, *rest)

        return changed

    with pytest.MonkeyPatch.context() as patch, contextlib.suppress(Interrupted):
        for method in ("write", "writing", "delete"):
            patch.setattr(Folder, method, mortal(getattr(Folder, method)))
        yield


def despite_a_kill(rng, operation):
    with killed_at(rng.integers(14)):
        operation()
    return operation()


def assert_whole(location, kept, gone):
    """It verifies, holds every image that it should with its hash, and has no image that the manifest lacks."""
    manifest = synmorph.Dataset(location).manifest
    assert synmorph.verify(location).problems == []
    hashes = dict(zip(manifest["id"], manifest["sha256"], strict=True))
    assert {key: sha256 for key, sha256 in kept.items() if key not in gone}.items() <= hashes.items()
    assert gone.isdisjoint(hashes)
    assert {f"images/{path}" for path in Folder(location).list("images", recursive=True)} == set(manifest["path"])
    return hashes


@pytest.mark.parametrize(("seed", "storage"), [(1, "disk"), (2, "s3")])
def test_any_sequence_leaves_a_dataset_that_verifies(seed, storage, originals, tmp_path, request, monkeypatch):
    root = f"{request.getfixturevalue('bucket')}/{uuid.uuid4().hex}" if storage == "s3" else str(tmp_path)
    monkeypatch.setattr("synmorph.io.lock.SETTLE_S", 0)
    rng, location, count, gone = np.random.default_rng(seed), f"{root}/set", 3, set()
    despite_a_kill(rng, lambda: synmorph.build(location, config=QUICK, identities=count, settings={"controls": 1}))
    hashes = assert_whole(location, {}, gone)

    def step(name):
        nonlocal count, location
        manifest = synmorph.Dataset(location).manifest
        row = manifest.iloc[rng.integers(len(manifest))]
        if name == "grow":
            count += 1
            despite_a_kill(rng, lambda: synmorph.build(location, identities=count))
        elif name == "method":
            despite_a_kill(rng, lambda: synmorph.build(location, methods="opencv"))
        elif name == "repair":
            Folder(location).delete(row["path"])
            Folder(location).delete(f"landmarks/{rng.choice(Folder(location).list('landmarks'))}")
            assert despite_a_kill(rng, lambda: synmorph.repair(location)).ok
        elif name == "merge":
            sources, location = [location, originals / "imported"], f"{root}/merged"
            despite_a_kill(rng, lambda: synmorph.merge(sources, location))
        elif name == "export":
            assert despite_a_kill(rng, lambda: synmorph.export(location, f"{root}/export")) > 0
        else:
            names = {"identities": row["identity"]} if name == "person" else {"images": row["id"]}
            gone.update(synmorph.remove(location, **names, dry_run=True).images)
            despite_a_kill(rng, lambda: synmorph.remove(location, **names))

    before_merging = rng.permutation(["grow", "grow", "method", "repair", "person", "image"])
    for name in [*before_merging, "merge", *rng.permutation(["repair", "person", "export"])]:
        step(name)
        hashes = assert_whole(location, hashes, gone)


def test_a_removal_that_is_killed_at_any_write_ends_the_same(originals, tmp_path):
    results = []
    for moment in (*range(0, 30, 2), None):
        copy = shutil.copytree(originals / "imported", tmp_path / str(moment))
        with killed_at(moment) if moment is not None else contextlib.nullcontext():
            synmorph.remove(copy, identities="berta")
        synmorph.remove(copy, identities="berta")
        assert synmorph.verify(copy).ok
        tables = {name: pq.read_table(copy / name).to_pylist() for name in snapshot(copy) if name.endswith(".parquet")}
        results.append((snapshot(copy).keys(), tables))
    assert all(result == results[-1] for result in results)


def test_format_1_datasets_can_be_grown_pruned_repaired_merged_and_exported(tmp_path):
    generated, imported = (shutil.copytree(FORMAT_1 / name, tmp_path / name) for name in ("half-built", "dataset"))
    before = snapshot(generated / "images")
    grown = synmorph.build(generated, identities=4)
    assert len(grown.identities()) == 4 and before.items() <= snapshot(generated / "images").items()
    assert set(grown.manifest["width"]) == set(grown.manifest["height"]) == {1024}

    morph = synmorph.Dataset(imported).manifest.query("label == 'morph'")
    for folder, path in ((generated, grown.manifest["path"][0]), (imported, morph["path"].iloc[1])):
        (folder / path).unlink()
        assert synmorph.repair(folder).ok
    synmorph.remove(generated, identities=grown.identities()[0])
    synmorph.remove(imported, identities=morph["identity"].iloc[0])
    assert synmorph.build(imported, methods="opencv").morph_counts() == {"ubo": 1, "opencv": 1}
    merged = synmorph.merge([generated, imported], tmp_path / "merged")
    assert all(synmorph.verify(folder).ok for folder in (generated, imported, tmp_path / "merged"))
    assert synmorph.export(tmp_path / "merged", tmp_path / "export") > 0 and len(merged.identities()) >= 3
