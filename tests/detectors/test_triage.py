"""`score FOLDER -o LIST` and `score --trials`: verdicts, outputs, workers and resuming."""

import shutil

import cv2
import numpy as np
import pandas as pd
import PIL.Image
import pytest

import synmorph
from synmorph.detectors.scoring import runs
from synmorph.detectors.scoring.verdicts import COLUMNS, Comparison, Score
from synmorph.faces.acquisition import ENOUGH_BETWEEN_EYES, WORKING_PIXELS, acquire, acquire_face
from synmorph.toolkit import shared_toolkit
from tests.detector_models import write_onnx_detector


@pytest.fixture(scope="module")
def faces(portraits):
    return [PIL.Image.fromarray(portrait).resize((384, 384)) for portrait in portraits]


@pytest.fixture(scope="module")
def redness(tmp_path_factory):
    """A quick detector, whose score is a face's mean red."""
    return write_onnx_detector(tmp_path_factory.mktemp("model") / "red.onnx")


@pytest.fixture
def folder(faces, tmp_path):
    (folder := tmp_path / "applicants" / "more").mkdir(parents=True)
    faces[0].save(folder / "a.jpg")
    faces[1].save((folder := folder.parent) / "a.jpg")
    faces[2].save(folder / "00123", "JPEG")
    faces[3].save(folder / "=scan.tiff", save_all=True, append_images=[PIL.Image.new("RGB", (99, 99))])
    (folder / "form.docx").write_text("no image")
    return folder


def test_the_list_has_every_file_and_page_riskiest_first(run, folder, redness):
    threshold = np.median([one["score"] for one in synmorph.score(folder, model=redness) if "score" in one])
    for _ in range(2):  # the second run finds the first one's list in the folder
        outcome = run("score", folder, "--model", redness, "--threshold", threshold, "-o", folder / "list.csv")
        assert "4 scored, 2 failed" in outcome.stdout and "no proof" in outcome.stdout
    listed = pd.read_csv(folder / "list.csv")
    assert list(listed) == ["path", "page", *COLUMNS, "error"]
    assert listed["verdict"][:4].tolist() == ["morph"] * 2 + ["bona fide"] * 2
    assert listed["score"][:4].is_monotonic_decreasing and listed["threshold"][0] == pytest.approx(threshold)
    assert "(page 2): no face" in listed["error"][4] and "form.docx: not an image" in listed["error"][5]
    assert not list(folder.glob(".*"))
    assert "from 0 to 1" in run("score", folder, "--threshold", 5).stderr


def test_a_stranger_is_a_different_person_and_a_morph_is_not(portraits):
    morph = synmorph.morph(portraits[0], portraits[1])
    same, blend, stranger = synmorph.score([portraits[0], morph, portraits[2]], portraits[0], threshold=0)
    assert [one["verdict"] for one in (same, blend, stranger)] == ["morph", "morph", "different person"]
    [cleared] = synmorph.score(portraits[2], portraits[0], threshold=1)
    assert cleared["is_morph"] and "not the same person" in cleared["reason"]


def test_the_detector_and_the_identity_check_embed_each_face_once(faces, monkeypatch):
    recogniser, embedded = shared_toolkit("cpu").recogniser("sface"), []
    embed = recogniser.embed
    monkeypatch.setattr(recogniser, "embed", lambda crops: embedded.extend(crops) or embed(crops))
    results = synmorph.score(faces[1:3], faces[0], device="cpu")
    assert ([one["verdict"] for one in results], len(embedded)) == (["different person"] * 2, 3)


def test_a_reason_shows_on_which_side_of_the_threshold_a_score_lies():
    assert Score(0.49996, 0.5, "m").reason.endswith("its score of 0.49996 is under the threshold of 0.50000.")
    assert Score(0.5, 0.5, "m", Comparison(0.5, 0.5)).verdict == "morph"


def test_no_output_replaces_an_input(run, folder, redness):
    (trials := folder / "trials.csv").write_text("image,probe\na.jpg,more/a.jpg\n")
    (link := folder.parent / "link.csv").symlink_to(folder / "a.jpg")
    before = {file: file.read_bytes() for file in (redness, *folder.rglob("*")) if file.is_file()}
    for arguments in (
        [folder, "-o", folder / "00123"],
        [folder, "-o", link],
        [folder / "a.jpg", "--probe", folder / "00123", "-o", folder / "00123"],
        [folder, "--model", redness, "-o", redness],
        ["--trials", trials, "-o", folder / "a.jpg"],
        ["--trials", trials, "--model", redness, "-o", folder / "more" / "a.jpg"],
    ):
        assert "one of the inputs" in run("score", *arguments).stderr
    assert before == {file: file.read_bytes() for file in before}


def test_a_tables_own_columns_are_kept_and_each_page_gets_a_row(folder, redness):
    (trials := folder / "trials.csv").write_text(
        "image,score,input_score,error,Model\na.jpg,7,8,mine,Nikon\n./=scan.tiff,9,,,Canon\n"
    )
    scored = synmorph.score_trials(trials, model=redness)
    own = ["input_input_score", "input_score", "input_error", "input_model"]
    assert scored[own].iloc[0].tolist() == ["7", "8", "mine", "Nikon"]
    assert scored["page"].tolist() == [pd.NA, 1, 2] and scored["score"].isna().tolist() == [False, False, True]


def test_an_interrupted_run_resumes_but_scores_a_changed_file_again(folder, faces, redness, tmp_path, monkeypatch):
    seen, score_batch = [], runs.score_batch

    def interrupted(toolkit, model, trials):
        seen.append(trials[0].image.name)
        if len(seen) == 4:
            raise KeyboardInterrupt
        return score_batch(toolkit, model, trials)

    monkeypatch.setattr(runs, "BATCH", 1)
    monkeypatch.setattr(runs, "score_batch", interrupted)
    files = [folder / "00123", folder / "a.jpg", folder / "more" / "a.jpg", shutil.copy(folder / "a.jpg", tmp_path)]
    with pytest.raises(KeyboardInterrupt):
        synmorph.score(files, model=redness, out=tmp_path / "list.csv")
    faces[3].save(files[1])
    resumed = synmorph.score(files, model=redness, out=tmp_path / "list.csv")
    assert seen[4:] == [str(files[1]), str(files[3])]
    assert resumed == synmorph.score(files, model=redness)


def test_processes_and_a_cluster_give_the_same_results(folder, redness, cluster, monkeypatch):
    import ray

    monkeypatch.setattr(runs, "BATCH", 2)
    monkeypatch.chdir(folder)
    alone = synmorph.score(".", model=redness)
    for where in ({"workers": 2}, {"workers": 1, "address": ray.get_runtime_context().gcs_address}):
        for ours, theirs in zip(alone, synmorph.score(".", model=redness, **where), strict=True):
            assert theirs == pytest.approx(ours, abs=1e-5)


@pytest.mark.parametrize(("face_side", "suffix"), [(4000, ".jpg"), (1400, ".jpg"), (1400, ".bmp")])
def test_a_large_photo_is_reduced_but_its_face_keeps_its_detail(portraits, toolkit, tmp_path, face_side, suffix):
    canvas = np.full((4000, 4400, 3), 200, np.uint8)
    canvas[:face_side, -face_side:] = cv2.resize(portraits[0], (face_side, face_side))
    (exif := PIL.Image.Exif())[274] = 3
    stored = canvas[::-1, ::-1] if suffix == ".jpg" else canvas
    PIL.Image.fromarray(stored).save(file := tmp_path / f"large{suffix}", exif=exif)
    whole, reduced = (read(toolkit.face_locator, file, "") for read in (acquire, acquire_face))
    assert reduced.image.size / 3 <= WORKING_PIXELS and reduced.face.inter_eye_distance > ENOUGH_BETWEEN_EYES
    factor = 2 if face_side == 4000 else 1
    assert factor * reduced.face.inter_eye_distance == pytest.approx(whole.face.inter_eye_distance, rel=0.03)
