"""Detectors that users bring: ONNX files and Python classes."""

import json
import pickle
import shutil
import subprocess
import sys
import uuid
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

from synmorph.detectors.catalogue import make_detector
from synmorph.detectors.info import TRUST_DETECTOR
from synmorph.detectors.model import absolute_location, load_model, portable_model, read_model_info, with_threshold
from synmorph.errors import SynmorphError
from synmorph.faces.acquisition import acquire
from synmorph.faces.aligned_crop import aligned_crop
from synmorph.io.folder import Folder
from synmorph.runtime.executor import Resource
from tests.detector_models import write_onnx_detector

RECORD = {"source": "mine.csv", "bonafide": 9, "morph": 0, "rule": "for a BPCER of at most 5%"}
REDNESS = """
class Mine:
    size, threshold = 32, 0.25

    def score(self, faces):
        return faces[:, 0].mean((1, 2))
"""
LINEAR = """
import torch

class Mine(torch.nn.Module):
    size = 32

    def __init__(self, rate=0.05):
        super().__init__()
        self.rate, self.linear = rate, torch.nn.Linear(3, 1)

    def score(self, faces):
        return self.linear(10 * faces.std((2, 3))).sigmoid()[:, 0]

    def fit(self, batches):
        optimiser = torch.optim.Adam(self.parameters(), self.rate)
        for faces, labels in batches:
            optimiser.zero_grad()
            torch.nn.functional.binary_cross_entropy(self.score(faces), labels).backward()
            optimiser.step()
"""


@pytest.fixture(scope="module")
def faces(toolkit, portraits):
    return [acquire(toolkit.face_locator, portrait, "") for portrait in portraits[:3]]


@pytest.fixture
def module(tmp_path, monkeypatch):
    """Writes a module with a new name into the working folder, and returns the name of its class `Mine`."""
    (folder := tmp_path / "code").mkdir()
    monkeypatch.chdir(folder)
    monkeypatch.setattr(sys, "path", list(sys.path))

    def write(source):
        name = f"mine_{uuid.uuid4().hex}"
        (folder / f"{name}.py").write_text(source)
        return f"{name}:Mine"

    return write


def scores(location, toolkit, faces, probe=None):
    model = load_model(location, toolkit)
    return model.score([model.prepare(face, probe) for face in faces])


def redness(faces, size=32, zoom=1, channel=0):
    return np.array([aligned_crop(face, size, zoom)[..., channel].mean() / 255 for face in faces])


def sigmoid(values):
    return 1 / (1 + np.exp(-values))


@pytest.mark.parametrize("shape", [("N", 3, 32, 32), (1, 3, 32, 32), (2, 3, 32, 32), ("N", 32, 32, 3)])
def test_an_onnx_file_gets_aligned_rgb_faces_from_0_to_1(shape, faces, toolkit, tmp_path):
    file = write_onnx_detector(tmp_path / "mine.onnx", shape)
    assert scores(file, toolkit, faces) == pytest.approx(redness(faces), abs=1e-5)
    info = read_model_info(file)
    assert (info.threshold, info.differential) == (0.5, False)


@pytest.mark.parametrize(
    ("sidecar", "expected"),
    [
        ({"size": 48, "zoom": 2}, lambda faces: redness(faces, 48, 2)),
        ({"size": 32, "colour": "bgr", "morph_label": 0}, lambda faces: 1 - redness(faces, channel=2)),
        (
            {"size": 32, "scale": 255, "mean": [128, 0, 0], "deviation": 64, "output": "logit"},
            lambda faces: sigmoid((255 * redness(faces) - 128) / 64),
        ),
        ({"crop": "whole"}, lambda faces: [face.image[..., 0].mean() / 255 for face in faces]),
    ],
)
def test_a_json_file_changes_the_crop_scaling_and_output(sidecar, expected, faces, toolkit, tmp_path):
    file = write_onnx_detector(tmp_path / "mine.onnx", ("N", 3, "side", "side"))
    plain = read_model_info(file).name
    (tmp_path / "mine.json").write_text(json.dumps(sidecar | {"threshold": 0.7}))
    assert scores(file, toolkit, faces) == pytest.approx(expected(faces), abs=2e-3)
    assert read_model_info(file).threshold == 0.7 and read_model_info(file).name != plain


def test_a_box_crop_is_the_square_around_the_landmarks(faces, toolkit, tmp_path):
    (tmp_path / "mine.json").write_text('{"crop": "box"}')
    low, high = faces[0].face.box.reshape(2, 2)
    (left, top), side = np.rint((low + high - (high - low).max()) / 2).astype(int), round((high - low).max())
    expected = faces[0].image[top : top + side, left : left + side, 0].mean() / 255
    assert scores(write_onnx_detector(tmp_path / "mine.onnx"), toolkit, faces[:1]) == pytest.approx(expected, abs=0.01)


def test_one_output_for_each_class_must_be_declared(faces, toolkit, tmp_path):
    file = write_onnx_detector(tmp_path / "mine.onnx", weights=[[0, 1], [0, 0], [0, 0]])
    with pytest.raises(SynmorphError, match=r"shape \(2, 2\).*logits"):
        read_model_info(file)
    (tmp_path / "mine.json").write_text('{"output": "logits"}')
    assert scores(file, toolkit, faces) == pytest.approx(sigmoid(redness(faces)), abs=1e-5)


@pytest.mark.parametrize("probe", [True, "a"])
def test_a_second_input_takes_the_probe(probe, faces, toolkit, tmp_path):
    inputs = [helper.make_tensor_value_info(name, TensorProto.FLOAT, ("N", 3, 32, 32)) for name in "ab"]
    nodes = [helper.make_node("Sub", ["a", "b"], ["d"]), helper.make_node("ReduceMean", ["d"], ["y"], axes=[1, 2, 3])]
    graph = helper.make_graph(nodes, "pair", inputs, [helper.make_empty_tensor_value_info("y")])
    onnx.save(helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 13)]), tmp_path / "p.onnx")
    with pytest.raises(SynmorphError, match='"probe": true'):
        read_model_info(tmp_path / "p.onnx")
    (tmp_path / "p.json").write_text(json.dumps({"probe": probe, "output": "logit"}))
    image, live = (aligned_crop(face, 32).mean() / 255 for face in faces[:2])
    expected = sigmoid(image - live if probe is True else live - image)
    assert scores(tmp_path / "p.onnx", toolkit, faces[:1], faces[1]) == pytest.approx(expected, abs=1e-5)


def test_weights_beside_the_graph_travel_with_it_and_change_its_name(faces, toolkit, tmp_path):
    model, names = onnx.load(write_onnx_detector(tmp_path / "inline.onnx")), []
    for weight in (0.5, 1):
        model.graph.initializer[0].CopyFrom(numpy_helper.from_array(np.float32([[weight], [0], [0]]), "weights"))
        (tmp_path / "m.onnx.data").unlink(missing_ok=True)
        onnx.save(model, tmp_path / "m.onnx", save_as_external_data=True, location="m.onnx.data", size_threshold=0)
        names.append((portable := portable_model(tmp_path / "m.onnx")).name)
    (tmp_path / "m.onnx.data").unlink()
    assert names[0] != names[1] and scores(portable, toolkit, faces) == pytest.approx(redness(faces), abs=1e-5)


@pytest.mark.parametrize(
    ("graph", "sidecar", "message"),
    [
        (None, None, "is not a file"),
        ("text", None, "cannot be read as an ONNX model"),
        ({"shape": ("N", 3, 32, 40)}, None, r"must take one float32 input.*\['N', 3, 32, 40\]"),
        ({"weights": [[9], [0], [0]]}, None, 'a score lies from 0 to 1.*"logit"'),
        ({"weights": [[np.nan], [0], [0]]}, None, "gave nan"),
        ({}, '{"treshold": 0.4}', "did you mean threshold"),
        ({}, '{"size": 64}', "takes faces of 32 px"),
        ({}, '{"mean": 127.5}', "set scale to 255"),
        ({}, "[1", "mine.json.*It may set size"),
    ],
)
def test_a_file_that_does_not_fit_is_explained(graph, sidecar, message, tmp_path):
    if graph is not None:
        (tmp_path / "mine.onnx").write_text("text") if graph == "text" else write_onnx_detector(
            tmp_path / "mine.onnx", **graph
        )
    if sidecar:
        (tmp_path / "mine.json").write_text(sidecar)
    with pytest.raises(SynmorphError, match=message):
        read_model_info(tmp_path / "mine.onnx")


def test_a_copy_of_an_onnx_file_with_a_new_threshold_stands_alone(faces, toolkit, tmp_path):
    file = write_onnx_detector(tmp_path / "mine.onnx")
    with_threshold(file, Folder(tmp_path / "copy"), 0.8, RECORD, ["It erred <once>."])
    file.unlink()
    assert scores(tmp_path / "copy", toolkit, faces) == pytest.approx(redness(faces), abs=1e-5)
    card = (tmp_path / "copy" / "README.md").read_text()
    assert "for a BPCER of at most 5% on mine.csv: 9 bona fide trials and 0 morphs." in card and "&lt;once>" in card


def test_a_class_needs_one_method(module, faces, toolkit):
    name = module(REDNESS)
    assert scores(name, toolkit, faces) == pytest.approx(redness(faces), abs=1e-5)
    assert read_model_info(name).threshold == 0.25 and absolute_location(name) == name
    with pytest.raises(SynmorphError, match="no method fit"):
        make_detector(name, {}, toolkit)


def test_the_name_of_a_class_follows_its_source_and_its_weights(module, tmp_path):
    np.save("weights.npy", [1.0])
    name = module(
        REDNESS + "\n    def __init__(self):\n        self.weights = __import__('numpy').load('weights.npy')\n"
    )
    names = [read_model_info(name).name, read_model_info(name).name]
    np.save("weights.npy", [2.0])
    names.append(read_model_info(name).name)
    with (tmp_path / "code" / f"{name.partition(':')[0]}.py").open("a") as source:
        source.write("# changed")
    assert names[0] == names[1] and len({*names, read_model_info(name).name}) == 3


def test_a_portable_class_loads_where_its_modules_are_not(module, tmp_path):
    (tmp_path / "code" / "my_helpers.py").write_text("def red(faces):\n    return faces[:, 0].mean((1, 2))\n")
    name = module(
        "class Mine:\n    def score(self, faces):\n        import my_helpers\n        return my_helpers.red(faces)"
    )
    (tmp_path / "model.pickle").write_bytes(pickle.dumps(portable_model(name)))
    shutil.rmtree(tmp_path / "code")
    code = (
        "import pickle, numpy; from synmorph.detectors.model import load_model; from synmorph.toolkit import Toolkit; "
        "model = load_model(pickle.load(open('model.pickle', 'rb')), Toolkit()); "
        "print(model.score([numpy.full((224, 224, 3), 51, 'uint8')])[0])"
    )
    printed = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True, check=True).stdout
    assert float(printed) == pytest.approx(0.2, abs=1e-4)


def test_a_stored_model_runs_no_code_that_the_user_has_not_named(module, faces, toolkit, tmp_path, monkeypatch):
    with_threshold(module(REDNESS), Folder(tmp_path / "stored"), 0.8, RECORD)
    other, file = module("open('ran', 'w').close()\n" + REDNESS), tmp_path / "stored" / "model.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | {"detector": other}))
    with_threshold(tmp_path / "stored", Folder(tmp_path / "copy"), 0.7, RECORD)
    for reader in (portable_model, lambda folder: load_model(folder, toolkit)):
        with pytest.raises(SynmorphError, match=f"set {TRUST_DETECTOR}={other}"):
            reader(tmp_path / "copy")
    assert not (tmp_path / "code" / "ran").exists()
    monkeypatch.setenv(TRUST_DETECTOR, other)
    assert portable_model(tmp_path / "copy").name != read_model_info(tmp_path / "copy").name  # the source differs
    assert scores(tmp_path / "copy", toolkit, faces) == pytest.approx(redness(faces), abs=1e-5)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("import nonesuch", r"cannot be imported.*nonesuch.*\.py line 1"),
        ("Mine = 1", "is not a class"),
        ("class Mine: pass", "has no method score"),
        ("class Mine:\n def __init__(self, x): pass\n def score(self, faces): pass", "cannot be constructed"),
        ("class Mine:\n def score(self, faces): return 1 / 0", r"failed in score \(ZeroDivisionError.*line 2"),
        ("class Mine:\n def score(self, faces): pass", "returned no scores"),
        ("class Mine:\n def score(self, faces): return [0.5]", r"shape \(1,\) for 3 faces"),
        ("class Mine:\n threshold = 50\n def score(self, faces): pass", "from 0 to 1, not 50"),
    ],
)
def test_a_class_that_does_not_fit_is_explained(source, message, module, faces, toolkit):
    with pytest.raises(SynmorphError, match=message):
        scores(module(source), toolkit, faces)


def test_a_torch_class_learns_and_one_seed_gives_one_model(module, stripes, toolkit, tmp_path):
    detector = make_detector(module(LINEAR), {"images": 960, "options.rate": 0.1}, toolkit)
    first, again = (detector.fit(*stripes, 0, Folder(tmp_path))[0] for _ in range(2))
    found, is_morph = detector.decide(detector.embed(stripes[1].inputs)), stripes[1].is_morph
    assert found[is_morph].min() > 0.5 > found[~is_morph].max() and detector.resources.fit == Resource.GPU
    assert all(np.array_equal(first[key], again[key]) for key in first)


@pytest.mark.parametrize(("kept", "storable"), [("mean", True), ("[mean]", False)])
def test_what_a_plain_class_learns_must_be_storable(kept, storable, module, stripes, toolkit, tmp_path):
    source = f"""
import numpy as np

class Mine:
    size, learnt = 32, 0

    def fit(self, batches):
        mean = np.mean([faces[labels == 0].mean() for faces, labels in batches])
        self.learnt = {kept}

    def score(self, faces):
        return np.abs(faces.mean((1, 2, 3)) - self.learnt)
"""
    detector = make_detector(module(source), {"images": 32}, toolkit)
    if storable:
        assert detector.fit(*stripes, 0, Folder(tmp_path))[0]["number:learnt"] == pytest.approx(0.35, abs=0.03)
    else:
        with pytest.raises(SynmorphError, match="scores differently once it is stored"):
            detector.fit(*stripes, 0, Folder(tmp_path))


def test_a_differential_class_trains_on_workers_that_never_saw_its_folder(
    module, cluster, tiny_dataset, faces, toolkit, run, tmp_path, monkeypatch
):
    source = LINEAR.replace("size = 32", "size, differential = 32, True").replace("faces.std", "(faces - probes).std")
    for before in ("(self, faces", "self.score(faces", "for faces"):
        source = source.replace(before, f"{before}, probes")
    name, quick = module(source), ("--methods", "ubo", "--set", "images=64", "--set", "data.attempts=1")
    outcome = run("train", tiny_dataset, "--detector", name, *quick, "-o", tmp_path / "model")
    assert f"{TRUST_DETECTOR}={name}" in outcome.stdout, outcome.stderr
    monkeypatch.setenv(TRUST_DETECTOR, name)
    trained, untrained = (scores(model, toolkit, faces[1:], faces[0]) for model in (tmp_path / "model", name))
    assert not np.allclose(trained, untrained, atol=1e-3)


def test_a_subclass_of_detector_is_taken_as_it_is_and_its_cache_follows_its_source(module, faces, toolkit):
    source = """
import numpy as np
from synmorph.detectors.detector import Detector
from synmorph.io.settings import Section

class Mine(Detector):
    Settings, differential, learns, encoding = Section, False, False, "height"
    prepare = lambda self, image, probe: np.array([len(image.image)])
    embed = lambda self, inputs: inputs
    decide = lambda self, vectors: vectors[:, 0] / 2048
"""
    name, edited = module(source), module(source + "# edited")
    assert scores(name, toolkit, faces[:1]) == [len(faces[0].image) / 2048]
    assert len({make_detector(one, {}, toolkit).cache_name for one in (name, name, edited)}) == 2


def test_the_example_in_the_docs_trains(module, stripes, toolkit, tmp_path):
    page = (Path(__file__).parents[2] / "docs" / "own-detectors.md").read_text()
    name = module(page.split("```python\n")[1].split("```")[0] + "Mine = Detector")
    detector = make_detector(name, {"images": 8, "batch": 4, "size": 32}, toolkit)
    trained, initial = detector.fit(*stripes, 0, Folder(tmp_path))[0], detector.initial_arrays()
    assert not np.array_equal(trained["module::network.fc.weight"], initial["module::network.fc.weight"])


def test_the_command_takes_both_kinds(module, tiny, tiny_dataset, run, tmp_path):
    photo, models = tiny_dataset / tiny.manifest["path"][0], (write_onnx_detector(tmp_path / "m.onnx"), module(REDNESS))
    [[first], [second]] = (run("score", photo, "--model", model, "--json").json for model in models)
    assert first["score"] == pytest.approx(second["score"], abs=1e-5)
    assert (first["threshold"], second["threshold"]) == (0.5, 0.25)
