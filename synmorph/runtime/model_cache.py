"""Load each model once in a process."""

from collections.abc import Callable
from typing import Any, TypeVar

from synmorph.runtime.catalogue import Catalogue

T = TypeVar("T")


class ModelCache:
    """The models on one device, each loaded when it is first used. It is not safe to share between threads."""

    def __init__(self, device: str = "cpu") -> None:
        self.device = device
        self._loaded: dict[tuple[Any, ...], Any] = {}

    def load(self, catalogue: Catalogue[T], name: str) -> T:
        return self.once(catalogue.load, name, self.device)

    def once(self, make: Callable[..., T], *arguments: Any) -> T:
        """Return `make(*arguments)`, which is called only the first time."""
        key = (make, *arguments)
        if key not in self._loaded:
            self._loaded[key] = make(*arguments)
        return self._loaded[key]
