"""The torch port against dlib itself, on the real weights."""

import dlib
import numpy as np
import pytest
import torch
from PIL import Image

from synmorph.faces.alignment import invert, transform_points
from synmorph.faces.face import Face
from synmorph.recognition import dlib_resnet
from synmorph.weights import store


@pytest.fixture(scope="module")
def network():
    return dlib_resnet.load("cpu")


@pytest.fixture(scope="module")
def peer():
    return dlib.face_recognition_model_v1(str(store.path("dlib")))


def test_embeddings_equal_dlibs_on_identical_chips(network, peer):
    coarse = np.random.default_rng(0).integers(0, 256, (3, 10, 10, 3), dtype=np.uint8)
    chips = [np.array(Image.fromarray(chip).resize((150, 150))) for chip in coarse]
    np.testing.assert_allclose(network.embed(chips), peer.compute_face_descriptor(chips), atol=1e-5)


def test_chip_geometry_is_dlibs():
    points = np.random.default_rng(1).integers(100, 500, (68, 2))
    points[27:65] += (np.array([dlib_resnet.TEMPLATE.get(i, (0, 0)) for i in range(27, 65)]) * 900).astype(int)
    shape = dlib.full_object_detection(dlib.rectangle(0, 0, 9, 9), [dlib.point(*point) for point in points])
    details = dlib.get_face_chip_details(shape, 150, 0.25)
    box = details.rect

    to_image = invert(dlib_resnet.chip_transform(Face(points.astype(float))))
    left, right, centre = transform_points(np.array([[0, 0], [149, 0], [74.5, 74.5]]), to_image)
    assert centre == pytest.approx([(box.left() + box.right()) / 2, (box.top() + box.bottom()) / 2])
    assert np.linalg.norm(right - left) == pytest.approx(box.right() - box.left())
    assert np.arctan2(*(right - left)[::-1]) == pytest.approx(details.angle)


def test_whole_photos_come_close_to_dlib(network, peer, shared_data):
    predictor = dlib.shape_predictor(str(store.path("dlib-landmarks")))
    detector = dlib.get_frontal_face_detector()
    for file in sorted((shared_data / "frll").glob("*/smiling.jpg"))[:4]:
        image = np.array(Image.open(file))
        box = dlib.scale_rect(detector(image[::4, ::4].copy())[0], 4)
        shape = predictor(image, box)
        face = Face(np.array([(point.x, point.y) for point in shape.parts()], float))
        ours = network.embed([network.crop(image, face)])[0]
        # Only the resampling differs. Two people lie more than 0.6 apart.
        assert np.linalg.norm(ours - peer.compute_face_descriptor(image, shape)) < 0.08


def test_gradients_reach_the_crop(network):
    crops = torch.full((1, 3, 150, 150), 100.0, requires_grad=True)
    network(crops).sum().backward()
    assert crops.grad.abs().sum() > 0
