"""Real model folders that take a second to make, for tests of whatever loads one. They have learnt nothing."""

from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from synmorph.detectors.catalogue import make_detector
from synmorph.detectors.methods.siamese import Siamese
from synmorph.detectors.model import save_model
from synmorph.io.folder import Folder
from synmorph.toolkit import Toolkit


def write_tiny_models(folder: Path) -> tuple[Path, Path]:
    """A single-image model (`siamese`) and a differential one (`distance`), in subfolders of `folder`."""
    single, differential, toolkit = folder / "single", folder / "differential", Toolkit()
    siamese = Siamese(toolkit, Siamese.Settings(backbone="resnet18.a1_in1k", size=64))
    siamese.build(pretrained=True)
    template = siamese.embed(np.random.default_rng(0).integers(0, 256, (4, 64, 64, 3), np.uint8))
    save_model(Folder(single), "siamese", siamese, siamese.state() | {"template": template}, 0.5, {})
    save_model(Folder(differential), "distance", make_detector("distance", {}, toolkit), {}, 0.3, {})
    return single, differential


def write_onnx_detector(file: Path, shape=("N", 3, 32, 32), weights=((1,), (0,), (0,))) -> Path:
    """An ONNX detector that multiplies a face's mean colour by `weights`. By default its score is the mean red."""
    nodes = [
        helper.make_node("ReduceMean", ["faces"], ["colour"], axes=[2, 3] if shape[1] == 3 else [1, 2], keepdims=0),
        helper.make_node("MatMul", ["colour", "weights"], ["scores"]),
    ]
    inputs = [helper.make_tensor_value_info("faces", TensorProto.FLOAT, shape)]
    outputs = [helper.make_tensor_value_info("scores", TensorProto.FLOAT, None)]
    graph = helper.make_graph(
        nodes, "colour", inputs, outputs, [numpy_helper.from_array(np.float32(weights), "weights")]
    )
    onnx.save(helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 13)]), file)
    return file
