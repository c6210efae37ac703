import json
import os

import numpy as np
import pandas as pd
import PIL.Image
import pytest

import synmorph
from synmorph import SynmorphError
from synmorph.datasets.trials import differential_trials
from synmorph.identities.pair_lists import read_pairs
from synmorph.io.png import SourceType, encode_png

FRLL_TEST = "001 002 007 009 013 017 018 026 030 038 041 062 068 070 086 094 101 121 126 131 132 140 143 144 173"


def write_photos(root, *names, seed=0, size=(24, 16)):
    """Importing looks for no face, so any distinct pixels do."""
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        pixels = np.random.default_rng([seed, *os.fsencode(name)]).integers(0, 255, (*size, 3), np.uint8)
        PIL.Image.fromarray(pixels).save(root / name)
    return root


def described(manifest, columns="label method identity identity_b"):
    """By original, the values of some columns as one line of text."""
    cells = manifest.set_index("original")[columns.split()].fillna("-")
    return {name: " ".join(row) for name, row in cells.iterrows()}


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


LAYOUTS = {
    "class folders": {
        "bonafide/a.png": "bonafide - - -",
        "bonafide/b.png": "bonafide - - -",
        "morph/c.png": "morph unknown - -",
    },
    "class folders whose names give the parents": {
        "Bona Fide/ann.png": "bonafide - set-ann -",
        "Bona Fide/bea.png": "bonafide - set-bea -",
        "Attacks/My tool/morph_ann_bea.png": "morph my tool set-ann set-bea",
    },
    "class folders with people": {
        "real/ann/1.png": "bonafide - set-ann -",
        "real/bea/1.png": "bonafide - set-bea -",
        "morphs/ann_bea/1.png": "morph unknown set-ann set-bea",
    },
    "FRLL-Morphs without raw": {
        "facelab_london/morph_amsl/001_002.jpg": "morph amsl frll-001 frll-002",
        "facelab_london/morph_stylegan/003_010.jpg": "morph stylegan frll-003 frll-010",
    },
    "Idiap's layout under any name": {
        "morphs/raw/001_03.jpg": "bonafide - frll-001 -",
        "morphs/morph_opencv/001_002.jpg": "morph opencv frll-001 frll-002",
    },
    "SMDD's crops": {
        "os25k_bf_t_cropped/img000001.png": "bonafide - smdd-img000001 -",
        "m15k_t_cropped/morphed_img000184_img282038.png": "morph opencv smdd-img000184 smdd-img282038",
    },
    "morphs beside FRLL": {
        "neutral_front/001_03.jpg": "bonafide - frll-001 -",
        "morphs/001_002.jpg": "morph unknown frll-001 frll-002",
    },
    "a new tool beside MAD22": {
        "BonaFide/001_03.jpg": "bonafide - frll-001 -",
        "OpenCV/001_03-vs-002_03.jpg": "morph opencv frll-001 frll-002",
        "morph_new/001_03-vs-003_03.jpg": "morph new frll-001 frll-003",
    },
    "a lab's own set with a known tool": {
        "bonafide/Im1.png": "bonafide - - -",
        "webmorph/Im2.png": "morph webmorph - -",
    },
    "people under their roles": {
        "images/enrolment/ann/1.png": "bonafide - set-ann -",
        "images/probe/ann/1.png": "bonafide - set-ann -",
    },
    "people whose names are words": {
        "Dev/1.png": "bonafide - set-Dev -",
        "Ann/raw/1.png": "bonafide - set-Ann -",
        "Morgan/session1/1.png": "bonafide - set-Morgan -",
        "Morgan/session2/1.png": "bonafide - set-Morgan -",
    },
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_folders_give_the_right_labels_and_people(tmp_path, layout):
    manifest = synmorph.import_photos(write_photos(tmp_path / "set", *LAYOUTS[layout]), tmp_path / "out").manifest
    assert described(manifest) == LAYOUTS[layout] and synmorph.verify(tmp_path / "out").ok


@pytest.mark.parametrize(
    "files",
    [
        {"train/ann/1.png": "set-ann train", "val/bea/1.png": "set-bea dev", "Test/cy/1.png": "set-cy test"},
        {"train/bonafide/a.png": "- train", "train/morph/b.png": "- train", "test/morph/c.png": "- test"},
        {"bonafide/train/ann/1.png": "set-ann train", "morph_test/b.png": "- test"},
    ],
)
def test_split_folders_give_splits(tmp_path, files):
    manifest = synmorph.import_photos(write_photos(tmp_path / "set", *files), tmp_path / "out").manifest
    assert described(manifest, "identity split") == files and set(manifest["method"].dropna()) <= {"unknown"}


@pytest.mark.parametrize(
    ("files", "named"),
    [
        ("BonaFide/001_03.jpg OpenCV/001_03-vs-002_03.jpg NewTool/001_03-vs-002_03.jpg", "NewTool holds photos"),
        ("neutral_front/001_03.jpg blends/001_002.jpg", "blends holds photos"),
        ("ann/1.png bea/1.png morphs/1.png", "ann holds photos"),
        ("ann/1.png my_morphs_v2/1.png", "my_morphs_v2/1.png would be bona fide"),
        ("ann/1.png ann/morph_with_bea.png", "morph_with_bea.png would be bona fide"),
        ("bonafide/1.png bonafide/attack.png morph/2.png", "attack.png would be bona fide"),
        ("bonafide/1.png morph/2.png morph/raw/3.png", "morph/raw holds photos"),
        ("morphs/raw/1.png morphs/retouched/1.png", "retouched holds photos"),
        ("bonafide/1.png morph_parents/2.png", "morph_parents holds photos"),
        ("morph_study/ann/1.png morph_study/bea/1.png", "may hold morphs"),
        ("lab/ann/1.png lab/bea/1.png", "lab may hold several people"),
        ("female/1.png male/2.png", "female may hold several people"),
        ("train/1.png test/2.png", "lies in no person's folder"),
        ("train/1/a.png test/001/b.png", "001 lies in two splits"),
        ("a/raw/001_03.jpg a/morph_x/001_002.jpg b/raw/02463d256.png", "frgc and frll"),
    ],
)
def test_a_folder_whose_label_or_people_are_in_doubt_is_refused_by_name(run, tmp_path, files, named):
    outcome = run("import", write_photos(tmp_path / "set", *files.split()), tmp_path / "out")
    assert outcome.code == 1 and named in outcome.stderr and not (tmp_path / "out").exists()


def test_a_marked_morph_in_a_persons_folder_is_refused_unless_the_user_insists(run, photos, tmp_path):
    (photos / "001" / "b.png").write_bytes(encode_png(np.zeros((24, 16, 3), np.uint8), SourceType.COMPOSITE))
    write_photos(photos, "Morphy/1.png")
    assert "Morphy/1.png would be bona fide" in run("import", photos, tmp_path / "out").stderr
    (photos / "Morphy").rename(photos / "005")
    assert "b.png would be bona fide, but its metadata" in run("import", photos, tmp_path / "out").stderr
    assert run("import", photos, tmp_path / "out", "--layout", "people", "--json").json["images"] == 10


def test_files_without_a_place_are_named(run, tmp_path):
    files = ["neutral_front/001_03.jpg", "neutral_left_profile/001_01.jpg", "cover.png"]
    (write_photos(tmp_path / "set", *files) / "neutral_front" / "002.docx").write_text("a form")
    outcome = run("import", tmp_path / "set", tmp_path / "out", "--json")
    assert outcome.json["images"] == 1 and sum(outcome.json["rejections"].values()) == 3
    assert all(name in outcome.stderr for name in (*files[1:], "002.docx"))
    (table := tmp_path / "t.csv").write_text(f"path,label\n{files[0]},bonafide\n")
    assert "cover.png: not in the table" in run("import", tmp_path / "set", tmp_path / "b", "--table", table).stderr


def test_every_page_and_every_ordinary_file_is_imported(shared_data, tmp_path):
    (tmp_path / "set").mkdir()
    (tmp_path / "set" / "ann").symlink_to(shared_data / "ordinary")
    dataset = synmorph.import_photos(tmp_path / "set", tmp_path / "out")
    pages = [f"ann/two-pages.tiff (page {number})" for number in (1, 2)]
    assert sorted(dataset.manifest["original"]) == ["ann/00123", "ann/IMG_0001.HEIC", *pages]
    assert list(dataset.info.rejections) == [
        f"ann/{name}: a duplicate of ann/00123" for name in ("plain.jpg", "scan.pdf")
    ]


def test_link_loops_and_latin_1_names_mix_nobody_up(tmp_path):
    names = [os.fsdecode(name) for name in (b"Jos\xe9/1.png", b"Jos\xe8/1.png")]
    root = write_photos(tmp_path / "set", *names, "ann/1.png")
    (root / "ann" / "loop").symlink_to("..")
    (people := tmp_path / "people.csv").write_bytes(b"identity,gender\nJos\xe9,m\n")
    manifest = synmorph.import_photos(root, tmp_path / "out", people=people).manifest
    assert len(manifest) == manifest["identity"].nunique() == manifest["path"].nunique() == 3
    assert described(manifest, "gender")["Jos\\xe9/1.png"] == "male" and synmorph.verify(tmp_path / "out").ok


@pytest.mark.parametrize(("dev", "share"), [(None, 0.15), (0.4, 0.4), (0, 0)])
def test_smdd_gets_a_dev_split_with_both_classes_and_loses_no_separable_morph(tmp_path, dev, share):
    files = [f"os25k_bf_t/img{n:06d}.png" for n in range(20)] + ["os25k_bf_e/img000099.png"]
    files += [f"m15k_t/morphed_img{100 + n // 2:06d}_img{200 + n:06d}.png" for n in range(40)]
    dataset = synmorph.import_photos(write_photos(tmp_path / "smdd", *files), tmp_path / "out", dev=dev)
    in_dev = dataset.manifest.query("split == 'dev'")["label"].tolist()
    assert (in_dev.count("bonafide"), in_dev.count("morph")) == (20 * share, 40 * share)
    assert len(dataset) == 61 and len(dataset.split("test")) == 1 and synmorph.verify(tmp_path / "out").ok
    assert dataset.info.source_type == SourceType.GENERATED
    pd.testing.assert_frame_equal(
        synmorph.import_photos(tmp_path / "smdd", tmp_path / "out").manifest, dataset.manifest
    )


def test_a_chain_of_morphs_is_cut_in_few_places_and_the_lost_ones_are_named(run, tmp_path):
    files = [f"bonafide/{n}.png" for n in range(20)] + [f"morph/{n}_{n + 1}.png" for n in range(19)]
    outcome = run(
        "import", write_photos(tmp_path / "set", *files), tmp_path / "out", "--dev", 0, "--test", 0.5, "--json"
    )
    assert outcome.json["counts"]["photo"] == {"test": 10, "train": 10}
    assert (
        1 <= outcome.json["rejections"]["morph with parents in two splits"] <= 2
        and "Left out: morph/" in outcome.stderr
    )


@pytest.fixture
def import_table(run, tmp_path):
    def import_table(text, *options):
        (tmp_path / "t.csv").write_text(text.replace(" ", "\n"))
        root = write_photos(tmp_path / "set", "a.png", "b.png", "c.png")
        return run("import", root, tmp_path / "out", "--table", tmp_path / "t.csv", *options)

    return import_table


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ("path,label,identity,split a.png,real,1,train b.png,real,001,test", "001 lies in two splits"),
        ("path,label,identity,split a.png,real,Ann,train b.png,real,ann,test", "lies in two splits"),
        ("path,label,split,parent_a a.png,real,train, c.png,morph,test,a.png", "a.png lies in two splits"),
        ("path,label,identity,split,parent_a a.png,real,x,train, c.png,morph,,test,a.png", "x lies in two splits"),
        ("path,label,identity,parent_a a.png,real,x, c.png,morph,y,a.png", "its parent photo shows x"),
        ("path,label,identity,identity_b c.png,morph,006,6", "with the same person"),
        ("path,label,identity,identity_b c.png,bonafide,x,y", "line 2: identity_b 'y' is a second parent"),
        ("path,label,type c.png,bonafide,morph", "contradicts"),
        ("path,label a.png,real ./a.png,morph", "line 3: path"),
        ("path,label,gender a.png,real,mal", "line 2: gender 'mal' is not female, male"),
        ("path,label,gender a.png,real,1", "line 2: gender '1'"),
        ("path,label,medium a.png,real,fax", "line 2: medium 'fax' is not digital or print-scan"),
        ("path,label a.png,1", "--morph-label"),
    ],
)
def test_a_table_that_would_mislabel_is_refused(import_table, table, cause):
    outcome = import_table(table)
    assert outcome.code == 1 and cause in outcome.stderr


def test_a_table_finds_a_file_whose_accent_is_spelled_otherwise(import_table, tmp_path):
    write_photos(tmp_path / "set", "Zoe\N{COMBINING DIAERESIS}.png")
    assert import_table("path,label Zoë.png,bonafide", "--json").json["rejections"] == {"not in the table": 3}


def test_a_tables_spellings_are_understood(import_table, tmp_path):
    table = "path,label,identity,medium,group,parent_a,parent_b a.png,1,007,Scanned,Female,NA, b.png,1,7.0,,female,, "
    assert import_table(table + "c.png,0,NA,P&S,female,a.png,", "--morph-label", 0).code == 0
    assert described(synmorph.Dataset(tmp_path / "out").manifest, "label identity medium group") == {
        "a.png": "bonafide set-007 print-scan female",
        "b.png": "bonafide set-007 digital female",
        "c.png": "morph set-007 print-scan female",
    }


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
