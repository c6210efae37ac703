"""A thin reconstruction of FaceQnet in the format of Keras 2.2: a nested VGGFace2 ResNet under a regression head."""

import json
from collections import defaultdict
from itertools import chain

import h5py
import numpy as np

from tests.publishers.seeded import weight


class Model:
    def __init__(self, name, source):
        self.name, self.layers, self.weights = name, [], {}
        self.add("InputLayer", source, [], batch_input_shape=[None, 224, 224, 3], dtype="float32")

    def add(self, kind, name, inputs, shapes=None, **config):
        calls = [[[source, 0, 0, {}] for source in inputs]] if inputs else []
        self.layers.append(
            {"class_name": kind, "name": name, "config": {"name": name} | config, "inbound_nodes": calls}
        )
        self.weights[name] = {}
        for part, shape in (shapes or {}).items():
            value = weight(f"{name}/{part}", shape).numpy()
            self.weights[name][f"{name}/{part}:0"] = value.transpose(*range(2, value.ndim), *[1, 0][-value.ndim :])
        return name

    def conv(self, name, x, inputs, outputs, side=1, stride=1, relu=True):
        geometry = {"kernel_size": [side] * 2, "strides": [stride] * 2, "dilation_rate": [1, 1], "padding": "same"}
        shapes = {"kernel": (outputs, inputs, side, side)}
        x = self.add("Conv2D", name, [x], shapes, filters=outputs, use_bias=False, activation="linear", **geometry)
        shapes = dict.fromkeys(["gamma", "beta", "moving_mean", "moving_variance"], (outputs,))
        x = self.add("BatchNormalization", f"{name}/bn", [x], shapes, axis=3, epsilon=1e-3)
        return self.add("Activation", f"{name}_relu", [x], activation="relu") if relu else x

    def dense(self, name, x, inputs, units, activation):
        shapes = {"kernel": (units, inputs), "bias": (units,)}
        return self.add("Dense", name, [x], shapes, units=units, activation=activation)

    def config(self):
        """Keras expects layers and weights in the order of their distance from the output."""
        depth = defaultdict(int)
        for layer in reversed(self.layers):
            for source, *_ in chain(*layer["inbound_nodes"]):
                depth[source] = max(depth[source], depth[layer["name"]] + 1)
        self.layers.sort(key=lambda layer: -depth[layer["name"]])
        self.weights = {layer["name"]: self.weights[layer["name"]] for layer in self.layers}
        first, last = self.layers[0]["name"], self.layers[-1]["name"]
        return {
            "name": self.name,
            "layers": self.layers,
            "input_layers": [[first, 0, 0]],
            "output_layers": [[last, 0, 0]],
        }


def write_faceqnet(file, dropout_kind="Dropout"):
    base = Model("vggface_resnet50", "input_1")
    x = base.conv("conv1/7x7_s2", "input_1", 3, 8, side=7, stride=2)
    x = base.add("MaxPooling2D", "max_pooling2d_1", [x], pool_size=[3, 3], strides=[2, 2], padding="valid")
    for stage, (inputs, stride) in enumerate([(8, 1), (16, 2), (32, 2), (64, 2)], 2):
        y = base.conv(f"conv{stage}_1_1x1_reduce", x, inputs, 8, stride=stride)
        y = base.conv(f"conv{stage}_1_3x3", y, 8, 8, side=3)
        y = base.conv(f"conv{stage}_1_1x1_increase", y, 8, 2 * inputs, relu=False)
        x = base.conv(f"conv{stage}_1_1x1_proj", x, inputs, 2 * inputs, stride=stride, relu=False)
        x = base.add("Activation", f"relu_{stage}", [base.add("Add", f"add_{stage}", [y, x])], activation="relu")
    base.add("AveragePooling2D", "avg_pool", [x], pool_size=[7, 7], strides=[7, 7], padding="valid")

    model = Model("faceqnet", "base_input")
    x = model.add("Model", base.name, ["base_input"], **{k: v for k, v in base.config().items() if k != "name"})
    x = model.add("Flatten", "flatten", [x])
    model.layers[-1]["inbound_nodes"][0][0][1] = 1  # a nested model's first call is its own construction
    x = model.add(dropout_kind, "dropout", [x], rate=0.5)
    model.dense("main_output", model.dense("dense_1", x, 128, 32, "relu"), 32, 1, "linear")
    # Keras lists a nested model's trainable weights first.
    nested = [item for layer in base.weights.values() for item in layer.items()]
    model.weights[base.name] = dict(sorted(nested, key=lambda item: "moving" in item[0]))
    base.weights["conv1/7x7_s2"]["conv1/7x7_s2/kernel:0"] /= 128  # pixels come unscaled
    head = model.weights["main_output"]
    head["main_output/kernel:0"] *= 0.02  # scores should lie inside 0..1, where they are not clipped
    head["main_output/bias:0"][:] = 0.5

    with h5py.File(file, "w") as h5:
        h5.attrs["model_config"] = json.dumps({"class_name": "Model", "config": model.config()})
        saved = h5.create_group("model_weights")
        saved.attrs.update(keras_version="2.2.4", backend="tensorflow", layer_names=np.array(list(model.weights), "S"))
        for layer, weights in model.weights.items():
            group = saved.create_group(layer)
            group.attrs["weight_names"] = np.array(list(weights), "S")
            group.update(weights)
