"""What an instance of a user's class has learnt, as plain arrays. Unlike a pickle, they can be loaded safely.

An array's key is the kind of value, the attribute that holds it and, for a torch module, the key in its state dict.
"""

from collections import defaultdict
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from synmorph.detectors.detector import Arrays


def modules_of(instance: Any) -> dict[str, nn.Module]:
    """Return the torch modules among the attributes. An instance that is a module itself has the name ""."""
    found = {"": instance, **_attributes(instance)}
    return {name: value for name, value in found.items() if isinstance(value, nn.Module)}


def state_of(instance: Any) -> Arrays:
    """Return copies of the instance's modules' weights, and of its tensors, arrays and numbers."""
    arrays = {
        f"module:{name}:{key}": _array(value)
        for name, module in modules_of(instance).items()
        for key, value in module.state_dict().items()
        if isinstance(value, Tensor)
    }
    for name, value in _attributes(instance).items():
        if isinstance(value, Tensor):
            arrays[f"tensor:{name}"] = _array(value)
        elif isinstance(value, np.ndarray | np.generic | int | float) and np.asarray(value).dtype.kind in "biuf":
            arrays[f"{'array' if isinstance(value, np.ndarray) else 'number'}:{name}"] = np.array(value)
    return arrays


def restore_state(instance: Any, arrays: Arrays, device: str) -> None:
    """Put what `state_of` gave into a new instance. Weights that do not fit raise `RuntimeError` or `KeyError`."""
    weights: dict[str, dict[str, Tensor]] = defaultdict(dict)
    for key, array in arrays.items():
        match key.split(":", 2):
            case ["module", name, parameter]:
                weights[name][parameter] = torch.tensor(array)
            case ["tensor", name]:
                vars(instance)[name] = torch.tensor(array).to(device)
            case [kind, name]:
                vars(instance)[name] = array.item() if kind == "number" else array.copy()
    modules = modules_of(instance)
    for name in modules.keys() | weights.keys():
        modules[name].load_state_dict(weights[name])


def _attributes(instance: Any) -> dict[str, Any]:
    return getattr(instance, "__dict__", {})


def _array(tensor: Tensor) -> np.ndarray:
    return (tensor.float() if tensor.dtype == torch.bfloat16 else tensor).detach().cpu().numpy().copy()
