"""An ONNX residual network as a differentiable torch graph. The exporter's tensor names do not matter."""

from collections.abc import Callable
from pathlib import Path

import onnx
import torch
from torch import Tensor
from torch.nn import functional as F

from synmorph.weights.graph import Graph, Step


def read_onnx(file: Path) -> Graph:
    graph = onnx.load(file, load_external_data=False).graph
    weights = {tensor.name: torch.tensor(onnx.numpy_helper.to_array(tensor)) for tensor in graph.initializer}
    (source,) = (value.name for value in graph.input if value.name not in weights)
    steps = [Step(_function(node), list(node.input), node.output[0]) for node in graph.node]
    return Graph(steps, weights, source, graph.output[0].name)


def _function(node: onnx.NodeProto) -> Callable[..., Tensor]:
    get = {attribute.name: onnx.helper.get_attribute_value(attribute) for attribute in node.attribute}.get
    pads = get("pads", [0] * 4)
    match node.op_type:
        case "Conv" if pads[:2] == pads[2:] and get("auto_pad", b"NOTSET") == b"NOTSET":
            geometry = get("strides", 1), pads[:2], get("dilations", 1), get("group", 1)
            return lambda x, weight, bias=None: F.conv2d(x, weight, bias, *geometry)
        case "BatchNormalization":
            eps = get("epsilon", 1e-5)
            return lambda x, gamma, beta, mean, variance: F.batch_norm(x, mean, variance, gamma, beta, eps=eps)
        case "Gemm" if (get("alpha", 1), get("beta", 1), get("transA", 0), get("transB", 0)) == (1, 1, 0, 1):
            return F.linear
        case "PRelu":
            return lambda x, slope: F.prelu(x, slope.flatten())
        case "Flatten" if get("axis", 1) == 1:
            return lambda x: x.flatten(1)
        case "Add":
            return torch.add
        case "Identity":
            return lambda x: x
    raise ValueError(f"the {node.op_type} node {node.name!r} is not supported")
