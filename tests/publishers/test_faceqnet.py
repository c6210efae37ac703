"""Against Keras 2. The peer is a virtual environment named `keras` that holds tensorflow and tf_keras."""

import subprocess

import numpy as np
import pytest
import torch

from synmorph.errors import SynmorphError
from synmorph.evaluation import faceqnet
from synmorph.faces import mtcnn
from synmorph.weights.keras_graph import read_keras
from tests.publishers.keras_file import write_faceqnet
from tests.publishers.seeded import face_in, picture
from tests.publishers.torch_files import write_mtcnn

CROPS = [picture(name, 224, 224) for name in "abc"]
BGR = np.stack(CROPS)[..., ::-1].astype(np.float32)

KERAS = """
import numpy as np, tf_keras as keras
from tf_keras import layers

bgr = np.load("bgr.npy")
np.save("thin.npy", keras.models.load_model("FaceQnet_v1.h5", compile=False)(bgr))

keras.utils.set_random_seed(0)
base = keras.applications.ResNet50(weights=None, include_top=False, input_shape=(224, 224, 3), pooling="avg")
for weight in base.weights:
    if len(weight.shape) == 1:
        weight.assign_add(np.random.uniform(0, 0.2, weight.shape).astype("f"))
head = [layers.Dropout(0.5), layers.Dense(32, activation="relu"), layers.Dense(1)]
model = keras.Sequential([keras.Input((224, 224, 3)), base, *head])
model.save("full.h5")
np.save("full.npy", model(bgr[:1] / 255))
"""


@pytest.fixture
def file(slot):
    for name in mtcnn.MODELS:
        write_mtcnn(slot(name))
    write_faceqnet(slot("faceqnet"))
    return slot("faceqnet")


def test_scores_are_those_of_keras(file, published):
    expected = published("faceqnet")
    np.testing.assert_allclose(faceqnet.load().score(CROPS), expected, atol=1e-6)
    assert 0 < expected.min() < expected.max() - 1e-3 < 1


def test_against_keras_reading_our_file_and_writing_a_full_resnet50(file, peer, published):
    np.save(file.with_name("bgr.npy"), BGR)
    subprocess.run([peer("keras") / "bin" / "python", "-c", KERAS], cwd=file.parent, check=True)
    published("faceqnet", np.load(file.with_name("thin.npy"))[:, 0])
    ours = read_keras(file.with_name("full.h5"))(torch.from_numpy(BGR[:1] / 255))
    np.testing.assert_allclose(ours, np.load(file.with_name("full.npy")), atol=1e-4)


def test_the_crop_is_mtcnns_box(file):
    image, face = picture("scene", 50, 44), face_in(8, 10, 36, 40)
    crop, cut = faceqnet.load().crop(image, face), mtcnn.load().cut(image, face)
    assert crop.shape == (224, 224, 3)
    np.testing.assert_allclose(crop.mean((0, 1)), cut.mean((0, 1)), atol=1)


def test_a_layer_that_holds_code_is_refused(file):
    write_faceqnet(file, dropout_kind="Lambda")
    with pytest.raises(SynmorphError, match="Lambda layer 'dropout' is not supported"):
        faceqnet.load()
