"""A pretend GPU, which finds tensors that are on the wrong device without one.

Inside `with TaggedGpu():`, moving a tensor to "cuda" copies it and tags the copy. The arithmetic is the CPU's own, so
code that branches on values runs as usual. As on a real GPU, it is an error to mix tagged and untagged tensors, or to
give a tagged one to NumPy. It says nothing about speed, memory or precision.
"""

import weakref

import torch
from torch.overrides import TorchFunctionMode, resolve_name

CUDA = torch.device("cuda", 0)
MAY_MIX = {"copy_", "expand_as", "view_as", "reshape_as", "__set__", "_has_compatible_shallow_copy_type"}
INDEXING = {"__getitem__", "__setitem__"}


class WrongDevice(RuntimeError):
    pass


class TaggedGpu(TorchFunctionMode):
    def __init__(self):
        super().__init__()
        self.storages = weakref.WeakSet()  # a view or a parameter shares its storage, and so its device
        self.operations = 0
        """How many calls have computed on the pretend GPU."""

    def holds(self, tensor):
        return tensor.untyped_storage() in self.storages

    def __torch_function__(self, function, types, arguments=(), options=None):
        options, name = dict(options or {}), getattr(function, "__name__", "")
        if name == "__get__":
            return self._attribute(function, arguments[0])
        if name in ("to", "cuda", "cpu", "type_as"):
            return self._moved(name, arguments[0], arguments[1:], options)
        if name == "_parse_to":
            return function(*arguments, **options)

        tensors = list(_tensors_in([arguments, options]))
        on_gpu = any(map(self.holds, tensors))
        if on_gpu and name in ("numpy", "__array__"):
            raise WrongDevice("NumPy cannot take a tensor that is on the GPU.")
        if name in INDEXING and self.holds(arguments[0]):  # torch moves an index or a new value there by itself
            tensors = []
        if on_gpu and name not in MAY_MIX and any(tensor.ndim and not self.holds(tensor) for tensor in tensors):
            raise WrongDevice(f"{resolve_name(function) or name} got tensors on both the CPU and the GPU.")
        if options.get("device") is not None:
            on_gpu = _is_cuda(options["device"])
            options["device"] = "cpu" if on_gpu else options["device"]
        result = function(*arguments, **options)
        if on_gpu and name not in MAY_MIX:
            self.operations += 1
            given = {id(tensor.untyped_storage()) for tensor in tensors}
            self._tag(tensor for tensor in _tensors_in(result) if id(tensor.untyped_storage()) not in given)
        return result

    def _attribute(self, getter, tensor):
        name = getter.__self__.__name__
        if not self.holds(tensor):
            return getter(tensor)
        if name in (answers := {"device": CUDA, "is_cuda": True, "is_cpu": False}):
            return answers[name]
        self._tag(_tensors_in(value := getter(tensor)))  # such as its gradient
        return value

    def _moved(self, name, tensor, arguments, options):
        to_gpu = {"cuda": True, "cpu": False}.get(name, self.holds(tensor))
        for argument in (*arguments, options.pop("device", None)):
            if isinstance(argument, torch.Tensor):
                to_gpu, options["dtype"] = self.holds(argument), argument.dtype
            elif isinstance(argument, torch.dtype):
                options["dtype"] = argument
            elif isinstance(argument, str | torch.device):
                to_gpu = _is_cuda(argument)
        moved = tensor.to(**options | {"copy": options.get("copy") or to_gpu != self.holds(tensor)})
        self._tag([moved] * to_gpu)
        return moved

    def _tag(self, tensors):
        self.storages.update([tensor.untyped_storage() for tensor in tensors])


def _is_cuda(device):
    return str(device).startswith("cuda")


def _tensors_in(value):
    if isinstance(value, torch.Tensor):
        yield value
    elif isinstance(value, list | tuple | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _tensors_in(item)
