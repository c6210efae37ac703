import json
import shutil

import numpy as np
import pandas as pd
import PIL.Image
import pytest

import synmorph
from synmorph import SynmorphError
from synmorph.datasets.trials import differential_trials
from synmorph.identities.pair_lists import read_pairs

FRLL_TEST = "001 002 007 009 013 017 018 026 030 038 041 062 068 070 086 094 101 121 126 131 132 140 143 144 173"


def write_photos(root, *names):
    """Importing looks for no face, so any distinct pixels do."""
    for number, name in enumerate(names):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        PIL.Image.fromarray(np.random.default_rng(number).integers(0, 255, (24, 16, 3), np.uint8)).save(root / name)
    return root


@pytest.fixture
def photos(tmp_path):
    return write_photos(tmp_path / "lab", *(f"00{n}/{name}" for n in range(1, 5) for name in ("a.JPG", "neutral.png")))


def test_people_get_roles_and_their_own_columns_and_the_originals_stay(photos, tmp_path):
    before = {file: file.read_bytes() for file in photos.rglob("*.*")}
    (people := tmp_path / "people.csv").write_text("identity,gender,age,split\n001,F,30,dev\n002,m,NA,\n003,,41,test\n")
    manifest = synmorph.import_photos(photos, tmp_path / "out", people=people).manifest.set_index("original")
    assert manifest.loc["001/neutral.png", ["identity", "role", "gender", "age", "split"]].tolist() == [
        *("lab-001", "enrolment", "female", "30", "dev")
    ]
    assert manifest.loc["001/a.JPG", "role"] == "probe"
    assert {file: file.read_bytes() for file in photos.rglob("*.*")} == before
    stored = PIL.Image.open(tmp_path / "out" / manifest.loc["002/a.JPG", "path"])
    assert np.array_equal(stored, PIL.Image.open(photos / "002/a.JPG"))
    assert b"DigitalSourceType" not in stored.info["xmp"] and not (tmp_path / "out" / "contact-sheet.jpg").exists()


def test_tables_of_people_and_pairs_read_alike_from_a_spreadsheet(photos, tmp_path):
    (clean := tmp_path / "clean.csv").write_text("identity,gender,split\n001,female,test\n002,male,test\n")
    (saved := tmp_path / "saved.csv").write_bytes(
        b"\xef\xbb\xbfMy lab;;\r\nID;Sex;Split\r\n1; F ;Test\r\n;;\r\n2;Male;test\r\n"
    )
    first, second = (synmorph.import_photos(photos, tmp_path / file.stem, people=file) for file in (clean, saved))
    pd.testing.assert_frame_equal(first.manifest, second.manifest)
    for text in ("identity,identity_b\nlab-001,lab-002\n", "\ufeffPairs;\r\nIdentity A;Identity B\r\n\r\n1;2\r\n"):
        saved.write_text(text)
        assert read_pairs(saved, first) == [("lab-001", "lab-002")]
    for partner, cause in (("9", "line 2.*is nobody"), ("3", "another split")):
        saved.write_text(f"a,b\n1,{partner}\n")
        with pytest.raises(SynmorphError, match=cause):
            read_pairs(saved, first)


def test_a_users_columns_cannot_displace_ours(photos, tmp_path):
    (people := tmp_path / "people.csv").write_text("identity,group,path,value,extra,probe_id\n001,g,p,v,e,i\n")
    dataset = synmorph.import_photos(photos, tmp_path / "out", people=people)
    assert synmorph.verify(tmp_path / "out").ok and dataset.manifest.loc[0, "user_path"] == "p"
    assert synmorph.list_trials(tmp_path / "out", "dmad")["group"].dropna().tolist() == ["g"]


def test_bad_files_and_duplicates_are_named_and_counted(run, photos, tmp_path):
    (photos / "001" / "neutral.png").write_text("not a photo")
    (photos / "001" / "Thumbs.db").touch()
    PIL.Image.open(photos / "002/neutral.png").save(photos / "003/copy.bmp")
    outcome = run("import", photos, tmp_path / "out", "--json")
    assert outcome.json["images"] == 7 and len(outcome.json["rejections"]) == 2
    assert "001/neutral.png: not an image" in outcome.stderr
    assert "003/copy.bmp: a duplicate of 002/neutral.png" in outcome.stderr
    manifest = synmorph.Dataset(tmp_path / "out").manifest.set_index("original")
    assert manifest.loc["001/a.JPG", "role"] == "enrolment" and len(list(tmp_path.glob("out/images/*/*/*"))) == 7


def test_an_import_resumes_and_never_mixes_two(photos, tmp_path):
    first = synmorph.import_photos(photos, tmp_path / "out").manifest
    shutil.rmtree(tmp_path / "out" / "parts")
    pd.testing.assert_frame_equal(synmorph.import_photos(photos, tmp_path / "out").manifest, first)
    (photos / "001" / "a.JPG").unlink()
    for out, cause in ((tmp_path / "out", "holds other photos"), (photos / "out", "lies inside")):
        with pytest.raises(SynmorphError, match=cause):
            synmorph.import_photos(photos, out)


def test_a_table_imports_any_layout_but_no_identity_in_two_splits(tmp_path):
    root = write_photos(tmp_path / "set", "x/1.png", "x/2.png", "y/3.png")
    rows = "image_path,label,identity,identity_b,split,type,note\n"
    rows += "x\\1.png,Bona Fide,ann,,train,,=1+1\nx/2.png,bonafide,bea,,{},,\n"
    (table := tmp_path / "table.csv").write_text(rows.format("train") + "y/3.png,attack,ann,bea,train,mine,\n")
    manifest = synmorph.import_photos(root, tmp_path / "a", table=table).manifest
    assert manifest["method"].dropna().tolist() == ["mine"] and manifest["note"][0] == "=1+1"
    table.write_text(rows.format("test") + "y/3.png,attack,ann,bea,train,mine,\n")
    with pytest.raises(SynmorphError, match="bea lies in two splits"):
        synmorph.import_photos(root, tmp_path / "b", table=table)


PUBLISHED = {
    "MAD22": (
        ["BonaFide/001_03.jpg", "BonaFide/010_03.jpg", "MIPGAN_II/001_03-vs-010_03.jpg"],
        "mipgan_ii frll-001 frll-010 digital",
    ),
    "AMSL": (
        ["londondb_genuine_neutral/001_03.jpg", "londondb_genuine_neutral/002_03.jpg", "londondb_morph/001_002.jpg"],
        "amsl frll-001 frll-002 digital",
    ),
    "FERET-Morphs": (
        ["raw/00002_940928_fa.png", "raw/00003_941121_fa.png", "morph_opencv/00002_940928_fa_00003_941121_fa.png"],
        "opencv feret-00002 feret-00003 digital",
    ),
    "frgc": (
        ["PS300/raw/02463d256.png", "PS300/raw/04201d302.png", "PS300/morph_ubo/02463d256_04201d302.png"],
        "ubo frgc-02463 frgc-04201 print-scan",
    ),
    "SMDD": (
        ["os25k_bf_t/img000001.png", "os25k_bf_t/img000002.png", "m15k_t/morphed_img000184_img282038.png"],
        "opencv smdd-img000184 smdd-img282038 digital",
    ),
}


@pytest.mark.parametrize("root", PUBLISHED)
def test_published_layouts_are_recognised(tmp_path, root):
    files, morph = PUBLISHED[root]
    manifest = synmorph.import_photos(write_photos(tmp_path / root, *files), tmp_path / "out").manifest
    assert manifest["label"].tolist() == ["bonafide", "bonafide", "morph"] and manifest["split"].nunique() == 1
    assert " ".join(manifest.loc[2, ["method", "identity", "identity_b", "medium"]]) == morph


def test_a_morph_made_from_a_probe_is_never_compared_with_it(tmp_path):
    names = [f"BonaFide/00{n}_0{shot}.jpg" for n in (1, 2) for shot in (3, 8)]
    root = write_photos(tmp_path / "mad22", *names, "OpenCV/001_08-vs-002_03.jpg")
    manifest = synmorph.import_photos(root, tmp_path / "out").manifest
    probes = differential_trials(manifest).query("label == 'morph'")["probe_id"]
    assert probes.map(manifest.set_index("id")["original"]).tolist() == ["BonaFide/001_03.jpg", "BonaFide/002_08.jpg"]


def test_classes_of_unlike_size_are_aligned_to_one(tmp_path, portraits):
    for name, image in (
        ("raw/1.png", portraits[0]),
        ("raw/2.png", portraits[1]),
        ("morph_x/1_2.png", portraits[2][::2, 128:896:2]),
    ):
        (tmp_path / "set" / name).parent.mkdir(parents=True, exist_ok=True)
        PIL.Image.fromarray(image).save(tmp_path / "set" / name, compress_level=0)
    manifest = synmorph.import_photos(tmp_path / "set", tmp_path / "out").manifest
    assert manifest[["width", "height", "processing"]].drop_duplicates().to_numpy().tolist() == [[384, 512, "aligned"]]


def test_frlls_test_half_never_changes(shared_data, tmp_path):
    frll = shared_data / "frll"
    manifest = synmorph.import_photos(frll, tmp_path, people=frll / "people.csv", test=0.5).manifest
    assert sorted(set(manifest.query("split == 'test'")["identity"])) == [f"frll-{name}" for name in FRLL_TEST.split()]
    assert json.loads((tmp_path / "dataset.json").read_text())["rejections"] == {}
