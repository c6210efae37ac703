import shutil

import pandas as pd
import pyarrow.parquet as pq
import pytest

import synmorph
from tests.conftest import snapshot


def traces(folder, name):
    """The files that hold the name, in their path, their text, or any cell or note of a table."""

    def content(file):
        if file.suffix == ".parquet":
            table = pq.read_table(file)
            return str([table.to_pydict(), table.schema.metadata])
        return "" if file.suffix in (".png", ".jpg") else file.read_bytes().decode(errors="replace")

    files = (file for file in folder.rglob("*") if file.is_file())
    return [str(file.relative_to(folder)) for file in files if name in f"{file.relative_to(folder)} {content(file)}"]


def test_a_real_person_leaves_no_trace_and_stays_gone(run, imported, originals):
    for name in ("cache/crops/0.npy", "report/report.html"):
        (imported / name).parent.mkdir(parents=True)
        (imported / name).write_text("alice")
    [part] = imported.glob("parts/morph-ubo*")
    shutil.copy(part, part.with_name("morph-ubo-0000000 (conflicted copy).parquet"))
    before = snapshot(imported)
    listed = run("remove", imported, "--identity", "alice", "--dry-run", "--json").json
    assert len(listed["images"]) == 5 and snapshot(imported) == before and len(traces(imported, "alice")) > 12

    assert run("remove", imported, "--identity", "alice", "--json").json["images"] == listed["images"]
    assert traces(imported, "alice") == [] and synmorph.verify(imported).ok
    assert len(list(imported.glob("images/*/*/*"))) == len(synmorph.Dataset(imported))

    assert synmorph.build(imported, methods="opencv").morph_counts() == {"latent": 1, "ubo": 1, "opencv": 1}
    assert synmorph.repair(imported).ok
    assert len(synmorph.import_photos(originals / "photos", imported).identities()) == 3
    assert traces(imported, "alice") == []
    assert "removed before" in run("remove", imported, "--identity", "alice").stdout


def test_an_image_goes_with_what_was_made_from_it(generated):
    before = synmorph.Dataset(generated).manifest
    parent = before["parent_a"][before["parent_a"].str.contains("ifgs", na=False)].iloc[0]
    expected = before[(before[["id", "parent_a", "parent_b"]] == parent).any(axis=1)]
    assert set(synmorph.remove(generated, images=parent).images) == set(expected["id"]) and len(expected) > 1
    assert traces(generated, parent) == ["dataset.json"], "the recipe names generated images"
    after = synmorph.build(generated, methods="opencv").manifest
    assert not after[["id", "parent_a", "parent_b"]].isin(expected["id"].tolist()).any(axis=None)
    assert synmorph.verify(generated).ok


def test_a_base_stands_for_its_person_and_rows_dropped_by_hand_go_too(generated):
    manifest = synmorph.Dataset(generated).manifest
    manifest.query("method != 'varied'").to_parquet(generated / "manifest.parquet")
    base = manifest.iloc[0]
    assert synmorph.remove(generated, images=base["path"]).identities == [base["identity"]]
    assert not [file for file in generated.glob("images/*/*/*") if base["identity"] in file.name]
    assert len(synmorph.build(generated).identities()) == 3, "a plain build does not replace them"


def test_an_unknown_name_removes_nothing(run, generated):
    before, person = snapshot(generated), synmorph.Dataset(generated).identities()[0]
    assert "no identity 'nobody'" in run("remove", generated, "--identity", person, "--identity", "nobody").stderr
    assert "no image" in run("remove", generated, "--image", "images").stderr
    assert "at least one" in run("remove", generated).stderr
    assert snapshot(generated) == before


@pytest.mark.parametrize("which", ["generated", "imported"])
def test_everyone_can_be_removed(which, request):
    folder = request.getfixturevalue(which)
    synmorph.remove(folder, identities=synmorph.Dataset(folder).identities())
    assert pd.read_parquet(folder / "manifest.parquet").empty and synmorph.verify(folder).ok
    assert not list(folder.glob("images/*/*/*"))
