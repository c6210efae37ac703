"""MTCNN and the VGGFace2 network, against timesler/facenet-pytorch."""

import importlib
import shutil

import numpy as np
import pytest
import torch

from synmorph.errors import FailureToAcquire, SynmorphError
from synmorph.faces import mtcnn
from synmorph.faces.alignment import warp_crop
from synmorph.faces.locator import FaceLocator
from synmorph.faces.photo import read_photo
from synmorph.recognition.catalogue import load_recogniser
from tests.publishers.seeded import face_in, picture
from tests.publishers.torch_files import write_mtcnn, write_vggface2

IMAGE = picture("scene", 50, 44)
FACE = face_in(8, 10, 36, 40)
CROPS = [picture(name, 160, 160) for name in "ab"]


@pytest.fixture
def files(slot):
    for name in mtcnn.MODELS:
        write_mtcnn(slot(name))
    write_vggface2(slot("vggface2"))


@pytest.fixture
def facenet(peer, monkeypatch):
    monkeypatch.syspath_prepend(peer("facenet-pytorch").parent)
    return importlib.import_module("facenet-pytorch")


@pytest.fixture
def portraits(shared_data):
    photos = [read_photo(file) for file in sorted((shared_data / "frll").glob("*/neutral.jpg"))[:3]]
    return list(zip(photos, map(FaceLocator().find, photos), strict=True))


def test_the_box_is_the_publishers(files, published):
    np.testing.assert_allclose(mtcnn.load().box(IMAGE, FACE), published("mtcnn"), atol=1e-4)


def test_embeddings_are_the_publishers(files, published):
    expected = published("vggface2")
    np.testing.assert_allclose(load_recogniser("vggface2").embed(CROPS), expected, atol=1e-5)
    assert abs(expected[0] - expected[1]).max() > 1e-3


def test_against_the_publishers_code(facenet, files, slot, published):
    detector = facenet.MTCNN(select_largest=False)
    for name in mtcnn.MODELS:
        getattr(detector, slot(name).stem).load_state_dict(torch.load(slot(name)))
    boxes, _ = detector.detect(IMAGE)
    published("mtcnn", boxes[0].astype(float))

    network = facenet.InceptionResnetV1(classify=True, num_classes=8631).eval().requires_grad_(False)
    network.load_state_dict(torch.load(slot("vggface2")))
    network.classify = False
    published("vggface2", network(facenet.fixed_image_standardization(torch.tensor(np.stack(CROPS)).movedim(3, 1))))


def test_real_mtcnn_weights_cut_the_publishers_crop(facenet, portraits, files, slot, peer):
    for name in mtcnn.MODELS:
        shutil.copy(peer("facenet-pytorch") / "data" / slot(name).name, slot(name))
    ours, theirs = load_recogniser("vggface2"), facenet.MTCNN(post_process=False)
    for image, face in portraits:
        np.testing.assert_array_equal(ours.crop(image, face), theirs(image).movedim(0, 2))


def test_the_transform_leads_to_the_crop_and_gradients_flow(files):
    network = load_recogniser("vggface2")
    ramp = np.dstack([*np.mgrid[:50, :44] * 5, np.zeros((50, 44))]).astype(np.uint8)
    warped = warp_crop(ramp, network.transform(ramp, FACE), (160, 160))
    assert abs(np.mean(warped - network.crop(ramp, FACE).astype(float), (0, 1))).max() < 1
    crops = network.batch(CROPS[:1]).requires_grad_()
    assert torch.autograd.grad(network(crops)[0, 0], crops)[0].abs().sum() > 0


@pytest.mark.parametrize("stage", mtcnn.MODELS)
def test_any_stage_can_reject_the_face(files, slot, stage):
    write_mtcnn(slot(stage), face_logit=-9.0)
    with pytest.raises(FailureToAcquire, match="MTCNN"):
        mtcnn.load().box(IMAGE, FACE)


def test_boxes_elsewhere_are_not_the_face(files):
    with pytest.raises(FailureToAcquire, match="MTCNN"):
        mtcnn.load().box(IMAGE, face_in(100, 100, 130, 130))


def test_a_checkpoint_that_holds_code_is_refused(files, slot):
    torch.save({"conv2d_1a.conv.weight": shutil.which}, slot("vggface2"))
    with pytest.raises(SynmorphError, match=r"vggface2\.pt cannot be read.*UnpicklingError"):
        load_recogniser("vggface2")
