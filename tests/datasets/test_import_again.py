"""Importing into a dataset that is already there, and importing one photo again for a repair."""

import errno
import os
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import PIL.Image
import pytest

import synmorph
from synmorph.datasets.dataset import rows_of
from synmorph.datasets.importing import importer
from synmorph.datasets.importing.originals import reimport
from synmorph.io import folder
from synmorph.io.png import SourceType, encode_png
from tests.datasets.test_import import described, write_photos

FORMAT_1 = Path(__file__).parents[1] / "formats" / "1" / "dataset"


def people(numbers):
    return [f"{number:03d}/{name}.bmp" for number in numbers for name in ("neutral", "smiling")]


@pytest.fixture
def photos(tmp_path):
    return write_photos(tmp_path / "lab", *people(range(1, 5)))


@pytest.fixture
def first(photos, tmp_path):
    return synmorph.import_photos(photos, tmp_path / "out", dev=0, test=0.5).manifest


def assert_kept(before, dataset):
    pd.testing.assert_frame_equal(dataset.manifest[: len(before)][before.columns], before)
    assert synmorph.verify(dataset.folder.location).ok


def test_new_photos_join_and_nothing_stored_changes(photos, first, tmp_path):
    write_photos(photos, "001/a passport.bmp", *people(range(5, 13)))
    shutil.rmtree(photos / "002")
    shutil.rmtree(tmp_path / "out" / "parts")
    grown = synmorph.import_photos(photos, tmp_path / "out")
    assert_kept(first, grown)
    assert described(grown.manifest, "role split")["001/a passport.bmp"] == f"probe {first['split'][0]}"
    assert grown.manifest.groupby("split")["identity"].nunique().to_dict() == {"train": 6, "test": 6}
    again = synmorph.import_photos(photos, tmp_path / "out")
    pd.testing.assert_frame_equal(again.manifest, grown.manifest)
    assert [(step.action, step.get("images")) for step in again.info.steps] == [("import", 8), ("import", 17)]


def test_a_second_folder_must_say_whether_its_people_are_the_same(run, first, tmp_path):
    later = write_photos(tmp_path / "later", "1/neutral.bmp", "002/neutral.bmp", seed=1)
    assert "--source lab if" in run("import", later, tmp_path / "out").stderr
    grown = synmorph.import_photos(later, tmp_path / "out", source="lab")
    assert_kept(first, grown)
    assert grown.manifest[8:][["identity", "role"]].to_numpy().tolist() == [["lab-002", "probe"], ["lab-001", "probe"]]
    assert len(synmorph.import_photos(later, tmp_path / "out")) == 10


def test_a_folder_that_was_moved_keeps_its_people(photos, first, tmp_path):
    moved = write_photos(photos.rename(tmp_path / "moved"), "003/new.bmp")
    assert synmorph.import_photos(moved, tmp_path / "out").manifest["identity"][8:].tolist() == ["lab-003"]


def test_a_replaced_file_of_the_same_length_is_named_and_refused(run, photos, first, tmp_path):
    write_photos(photos, "003/neutral.bmp", seed=1)
    outcome, key = run("import", photos, tmp_path / "out"), described(first, "id")["003/neutral.bmp"]
    assert outcome.code == 1 and "003/neutral.bmp" in outcome.stderr and f"--image {key}" in outcome.stderr
    assert_kept(first, synmorph.Dataset(tmp_path / "out"))
    assert run("remove", tmp_path / "out", "--image", key).code == 0
    again = synmorph.import_photos(photos, tmp_path / "out")
    new = again.manifest.iloc[-1]
    assert (len(again), new["identity"], new["role"]) == (8, "lab-003", "enrolment") and new["id"] != key
    assert np.array_equal(again.image(new["path"]), PIL.Image.open(photos / "003/neutral.bmp"))


def test_removed_people_and_pictures_stay_out_under_any_name(run, tmp_path):
    photos, out = write_photos(tmp_path / "lab", *people(range(1, 4)), "Annika/1.bmp"), tmp_path / "out"
    (photos / "Annika" / "2.bmp").write_text("damaged")
    key = described(synmorph.import_photos(photos, out).manifest, "id")["002/smiling.bmp"]
    assert run("remove", out, "--identity", "lab-Annika", "--identity", "lab-001", "--image", key).code == 0
    shutil.copytree(photos / "001", photos / "somebody")
    write_photos(photos, "Annika/3.bmp", "1/new.bmp", "003/new.bmp")
    PIL.Image.open(photos / "002/smiling.bmp").save(photos / "002/saved again.png")
    again = synmorph.import_photos(photos, out)
    assert sorted(again.manifest["original"]) == sorted(["002/neutral.bmp", "003/new.bmp", *people([3])])
    assert not again.info.rejections and "Annika" not in (out / "dataset.json").read_text()


def test_a_file_whose_bytes_change_but_not_its_picture_is_the_same(photos, first, tmp_path):
    PIL.Image.open(photos / "003/neutral.bmp").copy().save(photos / "003/neutral.bmp", "PNG")
    again = synmorph.import_photos(photos, tmp_path / "out")
    assert len(again) == 8 and not again.info.rejections


def test_a_file_that_was_unreadable_is_tried_again(photos, tmp_path):
    whole = (file := photos / "002/smiling.bmp").read_bytes()
    file.write_bytes(bytes(len(whole)))
    first = synmorph.import_photos(photos, tmp_path / "out")
    assert len(first) == 7 and first.info.rejections == synmorph.import_photos(photos, tmp_path / "out").info.rejections
    file.write_bytes(whole)
    again = synmorph.import_photos(photos, tmp_path / "out")
    assert_kept(first.manifest, again)
    assert len(again) == 8 and not again.info.rejections


def test_a_row_that_the_user_dropped_stays_out_and_a_column_stays_in(photos, first, tmp_path):
    (edited := first[1:].reset_index(drop=True).assign(rating=3.5)).to_parquet(tmp_path / "out" / "manifest.parquet")
    grown = synmorph.import_photos(write_photos(photos, "009/1.bmp"), tmp_path / "out")
    assert_kept(edited, grown)
    assert grown.manifest["original"][7:].tolist() == ["009/1.bmp"]


def test_what_would_contradict_the_dataset_is_refused(run, photos, first, tmp_path):
    def refusal(*options, photos=photos):
        outcome = run("import", photos, tmp_path / "out", *options)
        assert outcome.code == 1 and len(synmorph.Dataset(tmp_path / "out")) == 8
        return outcome.stderr

    (table := tmp_path / "t.csv").write_text("identity,split\n1,dev\n")
    assert "split never changes" in refusal("--people", table)
    table.write_text("path,label\n001/neutral.bmp,morph\n")
    assert "holds it as bonafide" in refusal("--table", table)
    assert "keep their own sizes" in refusal("--size", "60x80")
    assert "Leave out --compress" in refusal("--compress")
    assert "would differ in size" in refusal(photos=write_photos(tmp_path / "small", "morph/a.png", size=(8, 8)))
    assert "is a dataset already" in refusal(photos=shutil.copytree(tmp_path / "out", tmp_path / "copy"))
    (photos / "001" / "new.png").write_bytes(encode_png(np.zeros((24, 16, 3), np.uint8), SourceType.GENERATED))
    assert "new.png is synthetic" in refusal()
    (photos / "001").rename(photos / "anna")
    assert "bonafide of lab-anna, but the dataset holds it as bonafide of lab-001" in refusal()
    assert "lies inside" in run("import", photos, photos / "out").stderr


def test_photos_are_not_added_to_generated_people(run, photos, tiny_dataset):
    assert "holds generated people" in run("import", photos, tiny_dataset).stderr


@pytest.mark.parametrize("growing", [False, True])
def test_an_import_that_stops_at_any_write_ends_as_if_it_had_not(run, photos, tmp_path, monkeypatch, growing):
    monkeypatch.setattr(importer, "FILES_PER_SHARD", 3)
    (tmp_path / "start").mkdir()
    if growing:
        synmorph.import_photos(photos, tmp_path / "start")
        write_photos(photos, "002/new.bmp", *people(range(5, 9)))
    shutil.copy(photos / "001/neutral.bmp", photos / "001/twin.bmp")
    writes, room = 0, None

    def until_full(write):
        def guarded(*arguments, **options):
            nonlocal writes
            writes += 1
            if room is not None and writes > room:
                raise OSError(errno.ENOSPC, "No space left on device")
            return write(*arguments, **options)

        return guarded

    for name in ("write_file", "writing_file"):
        monkeypatch.setattr(folder, name, until_full(getattr(folder, name)))
    whole = synmorph.import_photos(photos, shutil.copytree(tmp_path / "start", tmp_path / "whole"))
    for stop in range(writes):
        out, writes, room = shutil.copytree(tmp_path / "start", tmp_path / str(stop)), 0, stop
        assert "No space left" in run("import", photos, out).stderr
        room = None
        resumed = synmorph.import_photos(photos, out)
        pd.testing.assert_frame_equal(resumed.manifest, whole.manifest)
        assert resumed.info == whole.info and len(list(out.rglob("*.png"))) == len(whole)


def test_a_format_1_dataset_takes_new_photos_and_learns_where_its_originals_are(tmp_path):
    old = synmorph.Dataset(shutil.copytree(FORMAT_1, tmp_path / "out"))
    imported = old.manifest.dropna(subset="original")
    for path, original in zip(imported["path"], imported["original"], strict=True):
        (file := tmp_path / "generated" / original).parent.mkdir(parents=True, exist_ok=True)
        PIL.Image.fromarray(old.image(path)).save(file)
    assert "synmorph import PHOTOS" in next(reimport(old.folder, old.info, rows_of(imported)))
    grown = synmorph.import_photos(write_photos(tmp_path / "generated", "new/1.png"), tmp_path / "out")
    assert_kept(old.manifest, grown)
    assert grown.manifest["identity"][len(old) :].tolist() == ["generated-new"] and not grown.info.rejections
    for row, image in zip(rows := rows_of(imported), reimport(grown.folder, grown.info, rows), strict=True):
        assert np.array_equal(image, old.image(row.path))


def test_reimport_gives_each_image_or_the_reason_why_not(photos, tmp_path):
    pages = [PIL.Image.new("RGB", (16, 24), colour) for colour in ("red", "blue")]
    pages[0].save(photos / "001/scan.tiff", save_all=True, append_images=pages[1:])
    write_photos(photos, "Zoe\N{COMBINING DIAERESIS}/1.bmp", os.fsdecode(b"Jos\xe9/1.bmp"))
    dataset = synmorph.import_photos(photos, tmp_path / "out")
    write_photos(photos, "002/neutral.bmp", seed=1)
    (photos / "003/neutral.bmp").unlink()
    (photos / "004/neutral.bmp").write_text("damaged")
    reasons = {"002/neutral.bmp": "same picture", "003/neutral.bmp": "in no folder", "004/neutral.bmp": "not an image"}
    rows = rows_of(dataset.manifest)
    assert len(rows) == 12
    for row, found in zip(rows, reimport(dataset.folder, dataset.info, rows), strict=True):
        if reason := reasons.get(row.extra["original"]):
            assert reason in found
        else:
            assert dataset.info.encoder(found) == dataset.folder.read(row.path)
