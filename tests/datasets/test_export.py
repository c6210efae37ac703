import json
import tarfile

import pandas as pd

import synmorph


def test_webdataset_holds_every_image_with_its_label_and_row(run, tiny_dataset, tmp_path):
    manifest = synmorph.Dataset(tiny_dataset).split("test").set_index("id")
    assert run("export", tiny_dataset, tmp_path, "--split", "test", "--json").json["images"] == len(manifest)
    with tarfile.open(tmp_path / "test-000000.tar") as tar:
        members = {member.name: tar.extractfile(member).read() for member in tar}
    assert len(members) == 3 * len(manifest)
    for key, row in manifest.iterrows():
        assert members[f"{key}.png"] == (tiny_dataset / row["path"]).read_bytes()
        assert int(members[f"{key}.cls"]) == (row["label"] == "morph")
        assert json.loads(members[f"{key}.json"])["identity"] == row["identity"]
    assert "already holds" in run("export", tiny_dataset, tmp_path).stderr


def test_smdds_layout_imports_again_with_its_boxes_and_marks(run, tiny_dataset, tmp_path):
    assert run("export", tiny_dataset, tmp_path / "smdd", "--format", "smdd", "--split", "test").code == 0
    protocol = pd.read_csv(tmp_path / "smdd" / "test.csv")
    assert list(protocol) == ["image_path", "label"] and set(protocol["label"]) == {"bonafide", "attack"}
    original = synmorph.Dataset(tiny_dataset).split("test").query("role == 'enrolment'")
    again = synmorph.import_photos(tmp_path / "smdd", tmp_path / "again").manifest
    assert sorted(zip(again["sha256"], again["label"], strict=True)) == sorted(
        zip(original["sha256"], original["label"], strict=True)
    )
    assert again["identity"].nunique() == 4 and set(again["split"]) == {"test"}
    left, top, right, bottom = map(int, again["box"][0].split())
    assert 150 < left < 300 < top < 480 and 720 < right < 870 < bottom
