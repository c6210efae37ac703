import cv2
import numpy as np
import pytest

from synmorph import FailureToAcquire
from synmorph.faces.attributes import Portrait
from synmorph.faces.face import Face
from synmorph.faces.photo import read_photo
from synmorph.recognition.protocol import distance


def embed(toolkit, image):
    sface, image = toolkit.recogniser("sface"), read_photo(image)
    return sface.embed([sface.crop(image, toolkit.face_locator.find(image))])[0]


@pytest.mark.parametrize(
    "reframe",
    [
        pytest.param(lambda image: image[340:940, 230:800], id="filling the frame"),
        pytest.param(lambda image: image[:860, 300:], id="cut by the frame"),
        pytest.param(lambda image: np.pad(image[::4, ::4], ((50, 900), (1300, 40), (0, 0))), id="small in a scene"),
        pytest.param(
            lambda image: cv2.warpAffine(image, cv2.getRotationMatrix2D((512, 512), 20, 1), None), id="tilted"
        ),
        pytest.param(lambda image: cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), id="grey"),
    ],
)
def test_the_same_person_is_found_however_framed(toolkit, portraits, reframe):
    assert distance(embed(toolkit, reframe(portraits[2])), embed(toolkit, portraits[2])) < 0.25


@pytest.mark.parametrize(
    ("turns", "advice"), [(1, "90 degrees clockwise"), (2, "180"), (3, "90 degrees anticlockwise")]
)
def test_a_turned_scan_says_how_to_turn_it(toolkit, portraits, turns, advice):
    with pytest.raises(FailureToAcquire, match=advice):
        toolkit.face_locator.find(np.rot90(portraits[0], turns).copy())


@pytest.mark.parametrize("shape", [(600, 400), (1, 1), (1, 3000), (3000, 2)])
def test_a_blank_image_is_a_failure_to_acquire(toolkit, shape):
    with pytest.raises(FailureToAcquire, match="no face"):
        toolkit.face_locator.find(np.full((*shape, 3), 200, np.uint8))


def test_two_faces_are_refused_unless_one_is_background(toolkit, portraits):
    with pytest.raises(FailureToAcquire, match="more than one face"):
        toolkit.face_locator.find(np.hstack(portraits[:2]))
    scene = np.pad(portraits[0], ((0, 0), (0, 342), (0, 0)))
    scene[:342, 1024:] = portraits[1][::3, ::3]
    assert distance(embed(toolkit, scene), embed(toolkit, portraits[0])) < 0.02


def test_glasses_closed_eyes_and_side_light_are_seen(toolkit, portraits):
    image, face = portraits[0], toolkit.face_locator.find(portraits[0])
    plain = Portrait(image, face)
    bridged = cv2.line(image.copy(), *np.rint(face.eyes).astype(int).tolist(), (20, 20, 20), 8)
    assert plain.bridge_edge < 10 < Portrait(bridged, face).bridge_edge
    shut = face.landmarks.copy()
    shut[[37, 38]] = shut[[41, 40]]
    assert Portrait(image, Face(shut)).eye_opening < 0.2 < plain.eye_opening
    lit = (image * np.linspace(0.3, 1, 1024)[:, None]).astype(np.uint8)
    assert Portrait(lit, face).side_light > plain.side_light + 0.2


@pytest.mark.parametrize("side", [160, 340])
def test_a_sample_with_a_second_face_is_refused(toolkit, portraits, side):
    scene = portraits[0].copy()
    scene[:side, :side] = cv2.resize(portraits[2], (side, side), interpolation=cv2.INTER_AREA)
    with pytest.raises(FailureToAcquire, match="more than one face"):
        toolkit.face_locator.find(scene, alone=True)


def test_a_sample_with_no_upright_face_is_refused(toolkit, portraits):
    for image in (np.full_like(portraits[0], 200), portraits[0][::-1].copy()):
        with pytest.raises(FailureToAcquire):
            toolkit.face_locator.find(image, alone=True)
