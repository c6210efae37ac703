"""Against deepinsight/insightface and ONNX Runtime."""

import cv2
import numpy as np
import onnx
import onnxruntime
import pytest
import torch

from synmorph.errors import SynmorphError
from synmorph.recognition.catalogue import load_recogniser
from tests.publishers import seeded
from tests.publishers.onnx_file import DIMENSIONS, write_arcface

CROPS = [seeded.picture(name, 112, 112) for name in "ab"]
BLOB = cv2.dnn.blobFromImages([crop[..., ::-1] for crop in CROPS], 1 / 127.5, (112, 112), (127.5,) * 3, swapRB=True)
"""What InsightFace feeds its network."""


@pytest.fixture
def iresnet(peer, monkeypatch):
    monkeypatch.syspath_prepend(peer("insightface") / "recognition" / "arcface_torch" / "backbones")
    import iresnet

    return iresnet


def run_onnx(file):
    return onnxruntime.InferenceSession(file).run(None, {"input": BLOB})[0]


def test_embeddings_are_the_publishers_and_onnx_runtimes(slot, published):
    write_arcface(slot("arcface"))
    ours = load_recogniser("arcface").embed(CROPS)
    np.testing.assert_allclose(ours, published("arcface"), atol=1e-4)
    np.testing.assert_allclose(ours, run_onnx(slot("arcface")), atol=1e-4)


def test_against_the_publishers_code(slot, iresnet, published):
    theirs = iresnet.IResNet(iresnet.IBasicBlock, [1] * 4, num_features=DIMENSIONS).eval().requires_grad_(False)
    theirs.load_state_dict(write_arcface(slot("arcface")))
    published("arcface", theirs(torch.from_numpy(BLOB)))


def test_a_full_iresnet50_exported_as_the_publisher_does(slot, iresnet):
    theirs = iresnet.iresnet50().eval().requires_grad_(False)
    state = seeded.state({name: value.shape for name, value in theirs.state_dict().items()})
    theirs.load_state_dict({name: value * 0.2 if "bn3.weight" in name else value for name, value in state.items()})
    blob = torch.from_numpy(BLOB)
    torch.onnx.export(theirs, (blob,), slot("arcface"), input_names=["input"], opset_version=11, dynamo=False)
    ours = load_recogniser("arcface").embed(CROPS)
    np.testing.assert_allclose(ours, theirs(blob), atol=1e-4)
    np.testing.assert_allclose(ours, run_onnx(slot("arcface")), atol=1e-4)


def test_gradients_reach_the_crop(slot):
    write_arcface(slot("arcface"))
    network = load_recogniser("arcface")
    crops = network.batch(CROPS[:1]).requires_grad_()
    assert torch.autograd.grad(network(crops).sum(), crops)[0].abs().sum() > 0


def test_an_unknown_operator_is_named(slot):
    write_arcface(file := slot("arcface"))
    model = onnx.load(file)
    model.graph.node[2].op_type = "Mul"
    onnx.save(model, file)
    with pytest.raises(SynmorphError, match="Mul node 'prelu' is not supported"):
        load_recogniser("arcface")
