import errno
import hashlib
import io
import json
import re
import shutil
import tarfile
from pathlib import Path

import numpy as np
import pandas as pd
import PIL.Image
import pytest
import yaml

import synmorph
from synmorph.datasets.exporting import formats
from synmorph.datasets.exporting.card import REFERENCES
from synmorph.datasets.pseudonyms import Pseudonyms
from synmorph.io import folder
from synmorph.io.png import SourceType, marked_source_type
from synmorph.weights.records import RECORDS
from tests.datasets.test_import import write_photos

FORMAT_1 = Path(__file__).parents[1] / "formats" / "1" / "dataset"
SMALL = {"jpeg": 90, "size": "48x64", "query": "kind in ('base', 'morph')"}
PEOPLE = ("Annika Lindqvist", "Beatrix Oyelaran", "Casimir Wojcik", "Dagny Thorsen")


def files_of(root):
    return {str(file.relative_to(root)): file.read_bytes() for file in root.rglob("[!.]*") if file.is_file()}


def readable_text(root):
    """Every name and byte of an export, with its compressed tables unpacked."""
    tables = [pd.read_parquet(file).to_csv() for file in root.rglob("*.parquet")]
    return "".join([*tables, *(name + data.decode("latin-1") for name, data in files_of(root).items())]).lower()


@pytest.fixture(autouse=True)
def one_locator(monkeypatch, toolkit):
    """Each `smdd` export would otherwise load the landmark model again."""
    monkeypatch.setattr(formats, "FaceLocator", lambda: toolkit.face_locator)


@pytest.fixture(scope="module")
def image_folder(tiny_dataset, tmp_path_factory):
    synmorph.export(tiny_dataset, out := tmp_path_factory.mktemp("shared"), "imagefolder", **SMALL)
    return out


@pytest.fixture(scope="module")
def chosen(tiny_dataset):
    return synmorph.Dataset(tiny_dataset).manifest.query(SMALL["query"]).set_index("id")


@pytest.fixture(scope="module")
def real_people(tmp_path_factory):
    root = tmp_path_factory.mktemp("real")
    rows = ["path,label,identity,identity_b,parent_a,split,capture,email,gender"]
    for name, split in zip(PEOPLE, ("train", "train", "test", "test"), strict=True):
        rows.append(f"{name}.png,bonafide,{name},,,{split},wedding,{name[:4]}@mail.example,female")
    rows.append(f"Casimir and Dagny.png,morph,{PEOPLE[2]},{PEOPLE[3]},{PEOPLE[2]}.png,test,,,")
    write_photos(root / "Sundby clinic", *(row.partition(",")[0] for row in rows[1:]))
    (root / "t.csv").write_text("\n".join([*rows, f"Annika broken.png,bonafide,{PEOPLE[0]},,,train,,,"]))
    synmorph.import_photos(root / "Sundby clinic", root / "set", table=root / "t.csv")
    return root / "set"


def test_webdataset_reads_every_image_with_its_label_and_row(run, tiny_dataset, tmp_path):
    import webdataset

    manifest = synmorph.Dataset(tiny_dataset).split("test").set_index("id")
    assert run("export", tiny_dataset, tmp_path, "--split", "test", "--json").json["images"] == len(manifest)
    samples = list(webdataset.WebDataset(str(tmp_path / "test-000000.tar"), shardshuffle=False))
    assert sorted(sample["__key__"] for sample in samples) == sorted(manifest.index)
    for sample in samples:
        row, record = manifest.loc[sample["__key__"]], json.loads(sample["json"])
        assert sample["png"] == (tiny_dataset / row["path"]).read_bytes()
        assert int(sample["cls"]) == (row["label"] == "morph")
        assert (record["identity"], record["sha256"]) == (row["identity"], row["sha256"])
    assert "already holds an export of other images" in run("export", tiny_dataset, tmp_path).stderr


@pytest.mark.parametrize("by_card", [True, False])
def test_hugging_face_loads_an_image_folder_with_labels_and_splits(
    image_folder, chosen, tmp_path, monkeypatch, by_card
):
    import datasets

    monkeypatch.setattr(datasets.config, "HF_HUB_OFFLINE", True)
    arguments = {"path": str(image_folder)} if by_card else {"path": "imagefolder", "data_dir": str(image_folder)}
    loaded = datasets.load_dataset(**arguments, cache_dir=str(tmp_path))
    counts = chosen["split"].replace("dev", "validation").value_counts().to_dict()
    assert loaded.num_rows == counts and len(counts) == 3
    for split in loaded.values():
        for sample in split:
            assert split.features["label"].int2str(sample["label"]) == chosen.loc[sample["id"], "label"]
            assert sample["image"].size == (sample["width"], sample["height"]) == (48, 64)


@pytest.mark.parametrize("format", formats.FORMATS)
def test_mlcroissant_reads_each_format(real_people, tmp_path, format):
    import mlcroissant

    assert synmorph.export(real_people, tmp_path, format) == 5
    records = list(mlcroissant.Dataset(tmp_path / "croissant.json").records("images"))
    assert sorted(record["images/split"] for record in records) == [b"test"] * 3 + [b"train"] * 2
    assert sum(record["images/label"] in (1, b"morph") for record in records) == 1
    for record in records if format != "webdataset" else ():
        assert np.array_equal(record["images/image"], PIL.Image.open(tmp_path / record["images/path"].decode()))


def test_both_classes_are_encoded_alike_and_keep_their_mark(image_folder, chosen, tiny_dataset):
    rows = pd.concat(map(pd.read_parquet, image_folder.glob("*/metadata.parquet")))
    files = [(image_folder / path).read_bytes() for path in rows["path"]]
    assert sorted(rows["id"]) == sorted(chosen.index) and set(rows["label"]) == {0, 1}
    assert len({file[: file.index(b"\xff\xda")] for file in files}) == 1  # all that comes before the pixels
    assert {marked_source_type(file) for file in files} == {SourceType.GENERATED}
    assert [hashlib.sha256(file).hexdigest() for file in files] == rows["sha256"].tolist()
    whole = PIL.Image.open(tiny_dataset / chosen.loc[rows["id"].iloc[0], "path"])
    side = min(whole.width / 48, whole.height / 64)
    left, top = (whole.width - 48 * side) / 2, (whole.height - 64 * side) / 2
    middle = whole.resize((48, 64), box=(left, top, whole.width - left, whole.height - top))
    assert np.abs(np.asarray(middle, int) - np.asarray(PIL.Image.open(io.BytesIO(files[0])))).mean() < 5


def test_the_card_describes_the_export_itself(image_folder, chosen):
    _, header, card = (image_folder / "README.md").read_text().split("---\n", 2)
    assert yaml.safe_load(header)["license_name"] == "non-commercial"
    assert f"{len(chosen)} images of 12 identities" in card and "quality 90" in card and "48 x 64" in card
    assert "| base |" in card and "| ifgs |" not in card and "![" not in card
    named = re.findall(r"`([\w/]+\.[a-z]+)`", card)
    assert len(named) >= 3 and all((image_folder / name).exists() for name in named)
    cited = (image_folder / "CITATION.bib").read_text()
    assert all(key in cited for key in ("2409.05595", "2403.09380", "MobileStyleGAN")) and "img2pose" not in cited


def test_the_references_name_only_models_that_exist():
    named = " ".join(re.findall(r"% For: (.*)", REFERENCES.read_text())).split()
    assert set(named) - set(RECORDS) == {"synmorph", "deepface"}


def test_smdds_layout_imports_again_with_its_boxes_and_marks(run, tiny_dataset, tmp_path):
    assert run("export", tiny_dataset, tmp_path / "smdd", "--format", "smdd", "--split", "test").code == 0
    protocol = pd.read_csv(tmp_path / "smdd" / "test.csv")
    assert list(protocol) == ["image_path", "label"] and set(protocol["label"]) == {"bonafide", "attack"}
    original = synmorph.Dataset(tiny_dataset).split("test").query("role == 'enrolment'")
    again = synmorph.import_photos(tmp_path / "smdd", tmp_path / "again").manifest
    columns = ["sha256", "label", "method"]
    assert sorted(again[columns].fillna("").to_numpy().tolist()) == sorted(
        original[columns].fillna("").to_numpy().tolist()
    )
    assert again["identity"].nunique() == 4 and set(again["split"]) == {"test"}
    left, top, right, bottom = map(int, again["box"][0].split())
    assert left < again["width"][0] / 2 < right and top < again["height"][0] / 2 < bottom
    line = f"{again['original'][0]} {left} {right} {top} {bottom} "
    assert line in (tmp_path / "smdd" / "test_bb.txt").read_text()


@pytest.mark.parametrize(("format", "tables"), [("smdd", True), ("smdd", False), ("imagefolder", True)])
def test_real_people_come_back_from_an_export_unmarked(real_people, tmp_path, format, tables):
    synmorph.export(real_people, tmp_path / "shared", format, jpeg=95)
    if not tables:
        (tmp_path / "shared" / "export.json").unlink()
    again = synmorph.import_photos(tmp_path / "shared", tmp_path / "again")
    assert again.info.source_type is None and again.manifest["identity"].nunique() == 4
    assert again.counts().to_dict("index") == {"photo": {"test": 2, "train": 2}, "unknown": {"test": 1, "train": 0}}
    assert again.manifest["parent_a"].count() == tables and synmorph.verify(tmp_path / "again").ok


@pytest.mark.parametrize("format", formats.FORMATS)
def test_real_peoples_details_stay_out_of_an_export(real_people, tmp_path, format):
    synmorph.export(real_people, tmp_path, format, query=f"original != '{PEOPLE[1]}.png'")
    text = readable_text(tmp_path)
    private = [*" ".join(PEOPLE).lower().split(), "sundby", "mail.example", "wedding", "female", "broken"]
    assert [word for word in [*private, str(real_people)] if word in text] == []
    assert "4 images of 3 identities" in text


def test_the_user_names_other_columns_and_keeps_the_key(run, real_people, tmp_path):
    options = ["--columns", "email", "--split", "test", "--key", tmp_path / "key.csv"]
    assert run("export", real_people, tmp_path / "out", *options).code == 0
    rows = pd.read_parquet(tmp_path / "out" / "metadata.parquet").set_index("id")
    key = pd.read_csv(tmp_path / "key.csv").set_index("original")
    photo, morph = (rows.loc[key.loc[name, "exported_id"]] for name in (f"{PEOPLE[2]}.png", "Casimir and Dagny.png"))
    assert photo["email"] == "Casi@mail.example" and "gender" not in rows
    assert (morph["identity"], morph["parent_a"]) == (photo["identity"], photo.name)
    with tarfile.open(tmp_path / "out" / "test-000000.tar") as tar:
        assert json.load(tar.extractfile(f"{photo.name}.json"))["email"] == photo["email"]


def test_pseudonyms_outlast_other_peoples_removal_and_hide_no_name(real_people):
    manifest = synmorph.Dataset(real_people).manifest
    people = Pseudonyms(manifest).people
    assert len(set(people.values())) == 4 and Pseudonyms(manifest[1:]).people.items() < people.items()
    renamed = manifest.assign(identity="x" + manifest["identity"], identity_b="x" + manifest["identity_b"])
    assert list(Pseudonyms(renamed).people.values()) == list(people.values())


@pytest.mark.parametrize("format", ["webdataset", "imagefolder"])  # `smdd` writes its images as `imagefolder` does
def test_an_export_that_stops_at_any_write_is_marked_and_resumes(run, real_people, tmp_path, monkeypatch, format):
    monkeypatch.setattr(formats, "SHARD_IMAGES", 2)
    write, written, room = folder.write_file, [], None

    def write_until_full(path, *arguments, **options):
        if room is not None and len(written) >= room:
            raise OSError(errno.ENOSPC, "No space left on device")
        written.append(path)
        write(path, *arguments, **options)

    monkeypatch.setattr(folder, "write_file", write_until_full)
    synmorph.export(real_people, tmp_path / "whole", format, jpeg=80)
    for stop in range(1, len(written)):
        command = ["export", real_people, out := tmp_path / str(stop), "--format", format, "--jpeg", 80]
        written, room = [], stop
        assert "No space left" in run(*command).stderr
        assert json.loads((out / "export.json").read_text())["finished"] is False
        if stop == 3:
            assert "unfinished" in run("import", out, tmp_path / "back").stderr
            assert "unfinished export" in run(*command[:-1], 81).stderr
        images, written, room = [path for path in written if path.suffix in (".jpg", ".tar")], [], None
        assert run(*command).code == 0 and not set(images) & set(written)
        assert files_of(out) == files_of(tmp_path / "whole")


def test_a_finished_export_keeps_the_users_card(real_people, tmp_path):
    synmorph.export(real_people, tmp_path)
    (tmp_path / "README.md").write_text("mine")
    (tmp_path / "test-000000.tar").unlink()
    assert synmorph.export(real_people, tmp_path) == 5
    assert (tmp_path / "README.md").read_text() == "mine" and (tmp_path / "test-000000.tar").exists()


def test_a_format_1_dataset_exports_and_a_damaged_one_stops(run, tmp_path):
    assert synmorph.export(FORMAT_1, tmp_path / "out", "imagefolder", size=(32, 32)) == len(synmorph.Dataset(FORMAT_1))
    assert {PIL.Image.open(file).size for file in tmp_path.glob("out/*/*/*.png")} == {(32, 32)}
    min(Path(shutil.copytree(FORMAT_1, tmp_path / "copy")).rglob("*.png")).unlink()
    assert "missing or damaged. Run `synmorph repair`" in run("export", tmp_path / "copy", tmp_path / "no").stderr
    assert "Unfinished" in (tmp_path / "no" / "README.md").read_text()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--jpeg", "0"], "from 1 to 100"),
        (["--size", "big"], "WIDTHxHEIGHT"),
        (["--query", "colour == 1"], "colour"),
        (["--query", "label = 'morph'"], "not true or false"),
        (["--query", "width"], "not true or false"),
        (["--query", "label == 'x'"], "No image"),
        (["--columns", "mail"], "no column 'mail'"),
        (["--key", "out/key.csv"], "shared with the export"),
    ],
)
def test_bad_options_are_refused_before_anything_is_written(run, real_people, tmp_path, monkeypatch, options, cause):
    monkeypatch.chdir(tmp_path)
    outcome = run("export", real_people, "out", *options)
    assert outcome.code == 1 and cause in outcome.stderr and not (tmp_path / "out").exists()


def test_an_export_never_lands_on_other_files(run, real_people, tmp_path):
    (tmp_path / "README.md").write_text("mine")
    assert "already holds other files" in run("export", real_people, tmp_path).stderr
    assert "is a file" in run("export", real_people, tmp_path / "README.md").stderr
    assert "belongs to a dataset" in run("export", real_people, real_people / "images" / "new").stderr
    assert files_of(tmp_path) == {"README.md": b"mine"}
