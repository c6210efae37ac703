import json

import numpy as np
import onnx
import pytest

from synmorph.errors import SynmorphError
from synmorph.faces.alignment import ARCFACE_TEMPLATE
from synmorph.faces.face import LEFT_EYE, LEFT_MOUTH_CORNER, NOSE_TIP, RIGHT_EYE, RIGHT_MOUTH_CORNER, Face
from synmorph.recognition.catalogue import load_recogniser, prepare_recogniser, recogniser_models

CROPS = [np.full((112, 112, 3), colour, np.uint8) for colour in [(255, 0, 51), (10, 20, 30)]]

PLUGIN = """
class Empty:
    def __init__(self, device):
        self.device = device

class Whole(Empty):
    metric, fingerprint = "euclidean", "v1"
    def crop(self, image, face): return image
    def embed(self, crops): return crops[0].mean(0)

class Odd(Whole):
    metric = "manhattan"
"""


@pytest.fixture
def mean_colour(tmp_path):
    """Writes an ONNX model whose embedding is its input's mean colour."""

    def write(shape="N,3,112,112", axes="2,3", sidecar=None):
        graph = f"g (float[{shape}] x) => (float[N,3] y) {{ y = ReduceMean <axes=[{axes}], keepdims=0> (x) }}"
        onnx.save(onnx.parser.parse_model(f'<ir_version: 7, opset_import: ["": 13]> {graph}'), tmp_path / "own.onnx")
        if sidecar is not None:
            (tmp_path / "own.json").write_text(json.dumps(sidecar))
        return str(tmp_path / "own.onnx")

    return write


@pytest.fixture
def plugin(tmp_path, monkeypatch):
    (tmp_path / "own_plugin.py").write_text(PLUGIN)
    monkeypatch.syspath_prepend(tmp_path)


@pytest.mark.parametrize(("shape", "axes"), [("N,3,112,112", "2,3"), ("1,3,H,W", "2,3"), ("N,112,112,3", "1,2")])
def test_an_onnx_file_gets_rgb_from_minus_one_to_one(mean_colour, shape, axes):
    name = mean_colour(shape, axes)
    embeddings = load_recogniser(name).embed(CROPS)
    assert (embeddings.shape, embeddings.dtype, recogniser_models(name)) == ((2, 3), np.float32, ())
    assert embeddings[0] == pytest.approx([1, -1, -0.6], abs=1e-3)


def test_the_sidecar_sets_preprocessing_metric_and_fingerprint(mean_colour):
    plain = load_recogniser(mean_colour())
    sidecar = {"colour": "bgr", "mean": [10, 0, 0], "deviation": 2, "metric": "euclidean"}
    own = load_recogniser(mean_colour(sidecar=sidecar))
    assert own.embed(CROPS)[1] == pytest.approx([10, 10, 5])
    assert (plain.metric, own.metric) == ("cosine", "euclidean")
    assert plain.fingerprint != own.fingerprint


def test_the_template_scales_with_the_models_input(mean_colour):
    landmarks = np.zeros((68, 2))
    parts = [LEFT_EYE, RIGHT_EYE, NOSE_TIP, LEFT_MOUTH_CORNER, RIGHT_MOUTH_CORNER]
    for part, point in zip(parts, 2 * ARCFACE_TEMPLATE + 10, strict=True):
        landmarks[part] = point
    image = np.random.default_rng(0).integers(0, 256, (250, 250, 3), np.uint8)
    crop = load_recogniser(mean_colour("N,3,224,224")).crop(image, Face(landmarks))
    np.testing.assert_array_equal(crop, image[10:234, 10:234])


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"shape": "N,3,112,96"}, "must take one float32 input.*112, 96"),
        ({"shape": "8,3,112,112"}, "N free or 1"),
        ({"sidecar": {"color": "bgr"}}, "may set colour, mean, deviation, metric. color"),
        ({"sidecar": {"deviation": 0}}, "deviation: .*greater than 0"),
        ({"sidecar": []}, "the file"),
    ],
)
def test_an_unsuitable_onnx_model_is_explained(mean_colour, settings, cause):
    with pytest.raises(SynmorphError, match=cause):
        prepare_recogniser(mean_colour(**settings))


def test_a_missing_or_broken_onnx_file_is_named(tmp_path):
    with pytest.raises(SynmorphError, match=r"own\.onnx is not a file"):
        recogniser_models(str(tmp_path / "own.onnx"))
    (tmp_path / "own.onnx").write_text("text")
    with pytest.raises(SynmorphError, match=r"own\.onnx is not a model"):
        prepare_recogniser(str(tmp_path / "own.onnx"))


def test_a_class_is_built_with_the_device(plugin):
    assert load_recogniser("own_plugin:Whole", "cuda:1").device == "cuda:1"


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("absent_plugin:Whole", "No module named 'absent_plugin'.*PYTHONPATH"),
        ("own_plugin:Absent", "no attribute 'Absent'"),
        ("own_plugin:Empty", "lacks metric, fingerprint, crop, embed"),
        ("own_plugin:Odd", "not 'manhattan'"),
        ("own_plugin", "no recogniser named"),
    ],
)
def test_an_unsuitable_class_is_explained(plugin, name, cause):
    with pytest.raises(SynmorphError, match=cause):
        prepare_recogniser(name)
