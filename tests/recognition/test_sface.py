import cv2
import numpy as np
import onnx
import onnxruntime
import pytest

from synmorph.evaluation.ser_fiq import SerFiq
from synmorph.recognition.protocol import distance
from synmorph.weights import store


@pytest.fixture(scope="module")
def crops(toolkit, portraits):
    return [toolkit.recogniser("sface").crop(image, toolkit.face_locator.find(image)) for image in portraits]


def test_it_matches_its_onnx_file(toolkit, crops):
    model = onnx.load(store.path("sface"))
    del model.graph.input[1:]  # the file lists its weights as inputs too
    session = onnxruntime.InferenceSession(model.SerializeToString())
    batches = np.stack(crops).transpose(0, 3, 1, 2)[:, None].astype(np.float32)
    expected = np.concatenate([session.run(None, {"data": batch})[0] for batch in batches])
    assert distance(toolkit.recogniser("sface").embed(crops), expected).max() < 1e-5


def test_a_photo_embeds_alike_alone_and_in_a_batch(toolkit, crops):
    sface = toolkit.recogniser("sface")
    assert sface.embed(crops)[2] == pytest.approx(sface.embed(crops[2:3])[0], abs=1e-4)


def test_ser_fiq_prefers_a_sharp_face_and_ignores_its_batch(crops):
    measure = SerFiq()
    sharp, blurred = measure.score(crops), measure.score([cv2.GaussianBlur(crop, None, 4) for crop in crops])
    assert (sharp > blurred).all()
    assert measure.score(crops[1:2])[0] == pytest.approx(sharp[1], abs=1e-5)
