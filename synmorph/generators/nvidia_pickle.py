"""Read NVIDIA's network pickles as data. They carry source code, which NVIDIA's own reader would run."""

import io
import pickle
from collections import OrderedDict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch

Module = dict[str, Any]
"""The attributes of a pickled `nn.Module`. Names with an underscore here are the file's, and are never imported."""


def _scalar(dtype: np.dtype[Any], data: bytes) -> Any:
    return np.frombuffer(data, dtype).item()  # unlike NumPy's own reader, this refuses objects


def _tensor(storage: Any, offset: int, size: tuple[int, ...], stride: tuple[int, ...], *_: Any) -> torch.Tensor:
    return torch.empty(0, dtype=storage.dtype).set_(storage, offset, size, stride)


class _Skipped:
    """Takes the place of a NumPy array, which can only be a setting that no layer here reads."""

    def __init__(self, *_: Any) -> None: ...
    def __setstate__(self, _: Any) -> None: ...


_ALLOWED = {
    "builtins.set": set,
    "collections.OrderedDict": OrderedDict,
    "dnnlib.util.EasyDict": dict,
    "numpy.core.multiarray._reconstruct": _Skipped,
    "numpy.core.multiarray.scalar": _scalar,
    "numpy.dtype": np.dtype,
    "numpy.ndarray": _Skipped,
    "torch._utils._rebuild_parameter": lambda tensor, *_: tensor,
    "torch._utils._rebuild_tensor_v2": _tensor,
    "torch.storage._load_from_bytes": lambda data: torch.load(io.BytesIO(data), "cpu", weights_only=True),
    "torch_utils.persistence._reconstruct_persistent_obj": lambda meta: meta["state"],
}


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        name = f"{module}.{name}".replace("numpy._core.", "numpy.core.")
        if name not in _ALLOWED:
            raise pickle.UnpicklingError(f"it refers to {name}, which a StyleGAN2-ADA PyTorch file does not")
        return _ALLOWED[name]


def read_generator(file: Path) -> dict[str, Any]:
    """Return the averaged generator's tensors and settings by name, such as `synthesis.b4.conv1.conv_clamp`."""
    with file.open("rb") as stream:
        return dict(_flatten(_Unpickler(stream).load()["G_ema"]))


def _flatten(module: Module, prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in {**module, **module["_parameters"], **module["_buffers"]}.items():
        if not name.startswith("_"):
            yield prefix + name, value
    for name, child in module["_modules"].items():
        yield from _flatten(child, f"{prefix}{name}.")
