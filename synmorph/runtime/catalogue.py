"""Named, interchangeable parts: generators, recognisers, morph methods, detectors."""

import pkgutil
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from synmorph.errors import SynmorphError

T = TypeVar("T")


@dataclass(frozen=True)
class Entry:
    """`target` is "module:callable", so that listing and checking names imports no torch."""

    target: str
    models: tuple[str, ...] = ()


class Catalogue(Generic[T]):
    def __init__(self, noun: str, entries: Mapping[str, Entry]) -> None:
        self.noun = noun
        self.entries = dict(entries)

    def __iter__(self) -> Iterator[str]:
        return iter(self.entries)

    def __getitem__(self, name: str) -> Entry:
        if name not in self.entries:
            raise SynmorphError(f"There is no {self.noun} named {name!r}. Choose from: {', '.join(self)}.")
        return self.entries[name]

    def target(self, name: str) -> Any:
        """Import the named part's class or function."""
        return pkgutil.resolve_name(self[name].target)

    def load(self, name: str, *arguments: Any) -> T:
        return self.target(name)(*arguments)
