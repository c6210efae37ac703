import shutil

import numpy as np
import pandas as pd
import pytest

import synmorph
from synmorph.datasets.overlap import People, people_to_leave_out
from tests.conftest import QUICK, snapshot


def people(prefix, faces, split):
    names = [f"{prefix}{number}" for number in range(len(faces))]
    rows = pd.DataFrame(
        {"id": names, "sha256": names, "identity": names, "identity_b": None, "split": split}, dtype="str"
    )
    return People(rows, dict(zip(names, faces, strict=True)))


def test_every_row_column_and_side_table_is_kept_and_can_be_repaired(run, generated, imported, tmp_path):
    graded = synmorph.Dataset(generated).manifest.assign(grade=7)
    graded.to_parquet(generated / "manifest.parquet")
    expected = pd.concat([graded, synmorph.Dataset(imported).manifest], ignore_index=True)
    assert run("merge", generated, imported, "-o", tmp_path / "out", "--json").json["left_out"] == {}
    merged = synmorph.Dataset(tmp_path / "out")
    pd.testing.assert_frame_equal(merged.manifest, expected, check_dtype=False)
    assert (
        merged.latents().keys()
        == synmorph.Dataset(generated).latents().keys() | synmorph.Dataset(imported).latents().keys()
    )
    assert not merged.is_synthetic and synmorph.verify(tmp_path / "out").ok

    images = snapshot(tmp_path / "out/images")
    for path in merged.manifest.drop_duplicates(["source", "kind"])["path"]:
        (tmp_path / "out" / path).unlink()
    assert synmorph.repair(tmp_path / "out").ok and snapshot(tmp_path / "out/images") == images
    assert (
        len(synmorph.remove(tmp_path / "out", identities="alice").images) == 5 and synmorph.verify(tmp_path / "out").ok
    )


def test_the_same_faces_in_another_split_are_left_out_whatever_their_names(run, imported, originals, tmp_path):
    shutil.copytree(originals / "photos/alice", tmp_path / "again/anna")
    (tmp_path / "people.csv").write_text("identity,split\nanna,test\n")
    later = synmorph.import_photos(tmp_path / "again", tmp_path / "test", people=tmp_path / "people.csv")
    outcome = run("merge", imported, later.folder, "-o", tmp_path / "out")
    assert outcome.code == 0 and "Left out: again-anna: looks like" in outcome.stderr
    assert len(synmorph.Dataset(tmp_path / "out")) == len(synmorph.Dataset(imported))


def test_a_merged_dataset_is_made_again_from_its_recipe(run, tmp_path):
    members = [
        synmorph.build(tmp_path / str(seed), config=QUICK, identities=1, seed=seed).folder.location for seed in (1, 2)
    ]
    assert len(synmorph.merge([*members, members[0]], tmp_path / "merged")) == 2, "a repeated image is kept once"
    assert "All 2 images" in run("build", tmp_path / "again", "--config", tmp_path / "merged/dataset.json").stderr
    assert "merged from several" in run("build", tmp_path / "merged", "--identities", 9).stderr


def test_a_merge_changes_no_input_and_no_other_folder(run, generated, imported, tmp_path):
    assert "only reads" in run("merge", generated, imported, "-o", generated).stderr
    assert "already holds" in run("merge", generated, imported, "-o", tmp_path).stderr
    (generated / synmorph.Dataset(generated).manifest["path"].iloc[-1]).write_text("damaged")
    assert "synmorph repair" in run("merge", generated, imported, "-o", tmp_path / "out").stderr


def test_only_as_many_look_alikes_are_left_out_as_strangers_would_not_show():
    rng = np.random.default_rng(0)
    earlier, later = rng.standard_normal((2, 300, 128))
    later[0] = earlier[0] + 1.6 * rng.standard_normal(128)  # one match in 90,000 pairs is less than chance gives
    assert people_to_leave_out(people("a", earlier, "train"), people("b", later, "test"), "B") == {}

    earlier[:100] += 1.2 * (likeness := rng.standard_normal(128))
    later[:20] += 0.9 * likeness
    left_out = people_to_leave_out(people("a", earlier, "train"), people("b", later, "test"), "B")
    assert 10 < len(left_out) < 20 and set(left_out) < {f"b{number}" for number in range(20)}
    assert people_to_leave_out(people("a", earlier, "test"), people("b", later, "test"), "B") == {}


def test_one_name_for_two_faces_is_refused():
    first, second = np.random.default_rng(0).standard_normal((2, 1, 128))
    with pytest.raises(synmorph.SynmorphError, match="a0 is another person"):
        people_to_leave_out(people("a", first, "test"), people("a", second, "test"), "B")
