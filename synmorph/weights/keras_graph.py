"""A Keras 2 `.h5` model as a torch graph, built from the architecture that the file describes.

Values stay (N, H, W, C), as in Keras. A Lambda layer holds code, and is refused like any other unknown layer.
"""

import functools
import json
import re
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import h5py
import torch
from torch import Tensor
from torch.nn import functional as F

from synmorph.weights.graph import Graph, Step

Config = dict[str, Any]
Function = Callable[..., Tensor]

MODELS = ("Model", "Functional", "Sequential")
ACTIVATIONS: dict[str, Function] = {"linear": lambda x: x, "relu": torch.relu, "sigmoid": torch.sigmoid}
_READ_ATTRIBUTES = """import sys, h5py
file = h5py.File(sys.argv[1])
dict(file.attrs), file.visititems(lambda _, part: dict(part.attrs) and None)"""


def read_keras(file: Path) -> Graph:
    # A damaged attribute can crash or hang the HDF5 library, so another process reads them all first.
    if subprocess.run([sys.executable, "-c", _READ_ATTRIBUTES, file], capture_output=True, timeout=60).returncode:
        raise ValueError("it is no whole HDF5 file")
    steps: list[Step] = []
    weights: dict[str, Tensor] = {}

    def add_model(model: Config, source: str, prefix: str, group: h5py.Group | None) -> str:
        """Add a model's steps, and return its output's name. A nested model keeps all its weights in one `group`."""
        config = model["config"] if isinstance(model["config"], dict) else {"layers": model["config"]}
        values: dict[str, str] = {}
        previous = source
        for layer in config["layers"]:
            name = layer["config"]["name"]
            (call,) = layer.get("inbound_nodes") or [[]]
            inputs = [values[node[0]] for node in call] or [previous]
            if layer["class_name"] == "InputLayer":
                previous = source
            elif layer["class_name"] in MODELS:
                previous = add_model(layer, inputs[0], f"{prefix}{name}/", group or saved[name])
            else:
                previous = prefix + name
                own = _weights(group, name) if group else _weights(saved[name])
                weights.update({f"{previous}:{kind}": value for kind, value in own.items()})
                function = _by_name(_function(layer["class_name"], layer["config"]), list(own))
                steps.append(Step(function, [*inputs, *(f"{previous}:{kind}" for kind in own)], previous))
            values[name] = previous
        return values[config["output_layers"][0][0]] if "output_layers" in config else previous

    with h5py.File(file) as h5:
        saved = h5["model_weights"]
        result = add_model(json.loads(h5.attrs["model_config"]), "", "", None)
    return Graph(steps, weights, "", result)


def _weights(group: h5py.Group, layer: str | None = None) -> dict[str, Tensor]:
    """Return the group's weights, or one layer's, by kind, such as `kernel`. A layer's scope may bear a number."""
    scopes: dict[str, dict[str, str]] = {}
    for name in group.attrs["weight_names"]:
        path = name.decode() if isinstance(name, bytes) else name
        scope, _, kind = path.partition(":")[0].rpartition("/")
        scopes.setdefault(scope, {})[kind] = path
    pattern = ".*" if layer is None else rf"(.*/)?{re.escape(layer)}(_\d+)?"
    scope = min((scope for scope in scopes if re.fullmatch(pattern, scope)), key=len, default="")
    own = {kind: torch.from_numpy(group[path][()]).float() for kind, path in scopes.get(scope, {}).items()}
    return {kind: value.permute(3, 2, 0, 1) if value.ndim == 4 else value for kind, value in own.items()}


def _by_name(function: Function, kinds: list[str]) -> Function:
    """Wrap a function so that it gets its last arguments, which are the layer's weights, as keywords."""

    def call(*values: Tensor) -> Tensor:
        inputs = len(values) - len(kinds)
        return function(*values[:inputs], **dict(zip(kinds, values[inputs:], strict=True)))

    return call


def _function(kind: str, config: Config) -> Function:
    if config.get("data_format") == "channels_first" or config.get("activation", "linear") not in ACTIVATIONS:
        raise ValueError(f"the settings of the layer {config['name']!r} are not supported")
    activate = ACTIVATIONS[config.get("activation", "linear")]
    match kind:
        case "Conv2D":
            geometry = {"stride": config["strides"], "dilation": config["dilation_rate"]}
            return _planar(lambda x, kernel, bias=None: activate(F.conv2d(_pad(x, config), kernel, bias, **geometry)))
        case "BatchNormalization":
            return lambda x, moving_mean, moving_variance, gamma=None, beta=None: F.batch_norm(
                x.movedim(-1, 1), moving_mean, moving_variance, gamma, beta, eps=config["epsilon"]
            ).movedim(1, -1)
        case "MaxPooling2D":
            return _planar(lambda x: F.max_pool2d(_pad(x, config, -torch.inf), config["pool_size"], config["strides"]))
        case "AveragePooling2D" if config["padding"] == "valid":
            return _planar(lambda x: F.avg_pool2d(x, config["pool_size"], config["strides"]))
        case "GlobalAveragePooling2D":
            return lambda x: x.mean((1, 2))
        case "ZeroPadding2D":
            return lambda x: F.pad(x, (0, 0, *config["padding"][1], *config["padding"][0]))
        case "Dense":
            return lambda x, kernel, bias=0: activate(x @ kernel + bias)
        case "Flatten":
            return lambda x: x.flatten(1)
        case "Add":
            return lambda *terms: functools.reduce(torch.add, terms)
        case "Activation" | "Dropout":
            return activate
    raise ValueError(f"the {kind} layer {config['name']!r} is not supported")


def _planar(function: Function) -> Function:
    return lambda x, **weights: function(x.movedim(-1, 1), **weights).movedim(1, -1)


def _pad(x: Tensor, config: Config, value: float = 0) -> Tensor:
    """Pad as TensorFlow's `same` does, which puts an odd pixel last."""
    if config["padding"] == "valid":
        return x
    window = config.get("kernel_size") or config["pool_size"]
    pads = []
    for axis in (-1, -2):
        stride, span = config["strides"][axis], (window[axis] - 1) * config.get("dilation_rate", (1, 1))[axis]
        total = max(span - (x.shape[axis] - 1) % stride, 0)
        pads += [total // 2, total - total // 2]
    return F.pad(x, pads, value=value)
