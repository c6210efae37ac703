"""An IResNet with one block a stage, as an ONNX graph like InsightFace's."""

import onnx
from onnx import TensorProto, helper, numpy_helper

from tests.publishers.seeded import weight

DIMENSIONS = 128


def write_arcface(file, shape=("N", 3, 112, 112)):
    """Returns the weights under the names of InsightFace's `IResNet`."""
    nodes, state = [], {}

    def node(operator, name, inputs, shapes=None, **attributes):
        own = {f"{name}.{part}": weight(f"{name}.{part}", shape) for part, shape in (shapes or {}).items()}
        state.update(own)
        nodes.append(helper.make_node(operator, [*inputs, *own], [name], name, **attributes))
        return name

    def norm(name, x, channels):
        shapes = dict.fromkeys(["weight", "bias", "running_mean", "running_var"], (channels,))
        return node("BatchNormalization", name, [x], shapes, epsilon=1e-5)

    def conv(name, x, inputs, outputs, side=3, stride=1):
        shapes = {"weight": (outputs, inputs, side, side)}
        return node("Conv", name, [x], shapes, pads=[side // 2] * 4, strides=[stride] * 2)

    def prelu(name, x, channels):
        return node("PRelu", name, [x], {"weight": (channels,)})

    x = "input" if shape[1] == 3 else node("Transpose", "planar", ["input"], perm=[0, 3, 1, 2])
    x = prelu("prelu", norm("bn1", conv("conv1", x, 3, 64), 64), 64)
    for stage, (inputs, outputs) in enumerate([(64, 64), (64, 128), (128, 256), (256, 512)], 1):
        block = f"layer{stage}.0"
        y = conv(f"{block}.conv1", norm(f"{block}.bn1", x, inputs), inputs, outputs)
        y = prelu(f"{block}.prelu", norm(f"{block}.bn2", y, outputs), outputs)
        y = norm(f"{block}.bn3", conv(f"{block}.conv2", y, outputs, outputs, stride=2), outputs)
        x = norm(f"{block}.downsample.1", conv(f"{block}.downsample.0", x, inputs, outputs, 1, 2), outputs)
        x = node("Add", block, [y, x])
    x = node("Flatten", "flat", [norm("bn2", x, 512)])
    x = node("Gemm", "fc", [x], {"weight": (DIMENSIONS, 512 * 49), "bias": (DIMENSIONS,)}, transB=1)
    norm("features", x, DIMENSIONS)

    arrays = {name: (value.view(-1, 1, 1) if "prelu" in name else value).numpy() for name, value in state.items()}
    graph = helper.make_graph(
        nodes,
        "arcface",
        [helper.make_tensor_value_info("input", TensorProto.FLOAT, shape)],
        [helper.make_tensor_value_info("features", TensorProto.FLOAT, [shape[0], DIMENSIONS])],
        [numpy_helper.from_array(array, name) for name, array in arrays.items()],
    )
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 11)], ir_version=6), file)
    return state
