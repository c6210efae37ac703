import shutil

import numpy as np
import pytest

import synmorph
from synmorph.datasets.dataset import image_types
from synmorph.datasets.side_tables import list_tables, read_vectors
from synmorph.io.folder import Folder
from tests.conftest import snapshot


def vectors_of(location):
    return {table: read_vectors(Folder(location), table) for table in list_tables(Folder(location))}


@pytest.mark.parametrize("which", ["generated", "imported"])
def test_every_type_of_image_comes_back_with_its_old_hash(run, which, request):
    folder = request.getfixturevalue(which)
    manifest, before = synmorph.Dataset(folder).manifest, snapshot(folder)
    lost = manifest[(manifest[["identity", "identity_b"]] == manifest["identity"][0]).any(axis=1)]
    assert set(image_types(lost)) == set(image_types(manifest))
    for path in lost["path"][::2]:
        (folder / path).unlink()
    for path in lost["path"][1::2]:
        (folder / path).write_text("damaged")
    repairs = run("repair", folder, "--json").json
    assert sorted(repairs["restored"]) == sorted(lost["path"]) and not repairs["changed"]
    assert snapshot(folder) == before


def test_side_tables_come_back(generated):
    before, person = vectors_of(generated), synmorph.Dataset(generated).identities()[0]
    lost = [
        *generated.glob("*/**/base.parquet"),
        *generated.glob(f"*/**/frpca-{person}.parquet"),
        *generated.glob("latents/morph-*"),
    ]
    for file in lost:
        if file.parent.name != "parts":
            file.unlink()
    (generated / "landmarks/cache-1.parquet").write_text("damaged")
    repairs = synmorph.repair(generated)
    assert (
        len(repairs.restored) == 7
        and repairs.discarded == ["landmarks/cache-1.parquet"]
        and synmorph.verify(generated).ok
    )
    for table, vectors in vectors_of(generated).items():
        assert vectors.keys() == before[table].keys()
        assert all(np.allclose(vectors[key], before[table][key], atol=1e-3) for key in vectors)


def test_an_image_that_comes_out_otherwise_gets_its_new_hash(run, generated, toolkit, monkeypatch):
    row = synmorph.Dataset(generated).manifest.query("kind == 'frpca'").iloc[0]
    (generated / row["path"]).unlink()
    generator = toolkit.generator("mobilestylegan")
    render = generator.render
    monkeypatch.setattr(
        generator, "render", lambda *given: [image | 1 for image in render(*given)]
    )  # another processor
    assert f"{row['path']} was made anew" in run("repair", generated).stdout and synmorph.verify(generated).ok
    assert row["sha256"] not in set(synmorph.Dataset(generated).manifest["sha256"])
    (generated / "manifest.parquet").unlink()
    assert synmorph.repair(generated).restored == ["manifest.parquet"], "the parts have the new hash too"


def test_a_damaged_manifest_is_restored_from_the_parts(run, generated):
    before = synmorph.Dataset(generated).manifest
    (generated / "manifest.parquet").write_text("damaged")
    assert "synmorph repair" in run("verify", generated).stderr
    assert synmorph.repair(generated).ok and synmorph.Dataset(generated).manifest.equals(before)

    (generated / "manifest.parquet").unlink()
    shutil.rmtree(generated / "parts")
    images = snapshot(generated / "images")
    assert "Restore it from a copy" in run("build", generated).stderr and snapshot(generated / "images") == images


def test_what_cannot_be_had_is_named(run, originals, tmp_path):
    photos = shutil.copytree(originals / "photos", tmp_path / "photos")
    synmorph.import_photos(photos, tmp_path / "set", dev=0, test=0)
    manifest = synmorph.build(tmp_path / "set", methods="ubo").manifest.set_index("id")
    morph = manifest.query("label == 'morph'").iloc[0]
    parent = manifest.loc[morph["parent_a"]]
    for file in (tmp_path / "set" / morph["path"], tmp_path / "set" / parent["path"], photos / parent["original"]):
        file.unlink()
    outcome = run("repair", tmp_path / "set")
    assert outcome.code == 1 and all(f"{row['path']} cannot be had" in outcome.stdout for row in (morph, parent))
    synmorph.remove(tmp_path / "set", images=parent["path"])
    assert synmorph.verify(tmp_path / "set").ok
