"""`score --explain`. `benchmarks/evidence.py` measures it in full."""

import numpy as np
import PIL.Image

import synmorph
from benchmarks.evidence import CHOOSING, partly_morphed, whole_morph
from synmorph.detectors.scoring.evidence import MARKED, blending, find_evidence
from synmorph.faces.acquisition import acquire
from synmorph.faces.face import FaceImage
from synmorph.faces.photo import read_photo
from synmorph.faces.regions import region_mask
from tests.partial_morphs import one_region_morphed


def test_the_picture_is_tinted_where_the_face_was_morphed(toolkit, portraits):
    pointed = {}
    for region in MARKED:
        photo = acquire(toolkit.face_locator, one_region_morphed(toolkit, portraits, region), "")
        evidence = find_evidence(photo)
        tint = np.abs(read_photo(evidence.png).astype(float) - photo.image).mean(-1)
        depths = {name: np.average(tint, weights=region_mask(photo.face, [name], tint.shape)) for name in MARKED}
        assert {name for name in MARKED if depths[name] > 8} == set(evidence.regions)
        pointed |= {region: evidence.regions[0]} if evidence.regions else {}
    # Not every morphed region gets a mark, but a mark must be in the right place.
    assert len(pointed) >= 2 and list(pointed) == list(pointed.values())


def test_it_points_at_the_morphed_region_of_real_people_who_had_no_part_in_it(toolkit, shared_data):
    files = sorted(shared_data.glob("frll/*/neutral.jpg"))[CHOOSING : CHOOSING + 7]
    guest, *hosts = (acquire(toolkit.face_locator, file, "") for file in files)
    right = []
    for tool, host in enumerate(hosts):
        morph = whole_morph(host, guest, tool)
        for region in MARKED:
            strengths = blending(FaceImage(partly_morphed(host, morph, [region]), host.face))
            right.append(max(strengths, key=strengths.get) == region)
    assert np.mean(right) > 0.7  # by chance it would be one in six


def test_each_photo_gets_its_own_picture_and_no_users_file_is_replaced(run, portraits, tmp_path):
    (tmp_path / "more").mkdir()
    for name, portrait in (("a.jpg", portraits[0]), ("more/a.jpg", portraits[2][300:900, 200:850])):
        PIL.Image.fromarray(portrait).save(tmp_path / name)
    plain = synmorph.score(tmp_path)
    for _ in range(2):  # the second run does not score the first one's pictures
        results = run("score", tmp_path, "--explain", tmp_path / "why", "--json").json
        assert [{key: one[key] for key in plain[0]} for one in results] == plain
    names = ["why/a.jpg.evidence.png", "why/more/a.jpg.evidence.png"]
    assert [one["evidence"] for one in results] == [str(tmp_path / name) for name in names]
    assert read_photo(tmp_path / names[0]).shape == (640, 640, 3)
    (tmp_path / names[1]).write_text("my notes")
    assert "would be replaced" in run("score", tmp_path, "--explain", tmp_path / "why").stderr
