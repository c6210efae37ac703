"""Let synmorph's torch code be imported where its other libraries are not installed.

A stand-in does nothing while a module is being imported, and raises an error if it is called later. So no timing
can leave out work in silence.
"""

import builtins
from collections.abc import Iterator
from types import SimpleNamespace
from typing import Any

OURS = ("synmorph", "tests.")

_real_import = builtins.__import__
_imports_under_way = 0


def install() -> None:
    builtins.__import__ = _import


class _Missing:
    def __init__(self, name: str) -> None:
        self._name = name

    def __getattr__(self, name: str) -> "_Missing":
        if name.startswith("__"):
            raise AttributeError(name)
        return _Missing(f"{self._name}.{name}")

    def __call__(self, *_: Any, **__: Any) -> "_Missing":
        if not _imports_under_way:
            raise ModuleNotFoundError(f"The benchmark called {self._name}, which is not installed.")
        return self

    def __getitem__(self, _: Any) -> "_Missing":
        return self

    __or__ = __ror__ = __getitem__

    def __iter__(self) -> Iterator[Any]:
        return iter(())

    def __mro_entries__(self, _: Any) -> tuple[type]:
        return (_Base,)


class _BaseType(type):
    def __getattr__(cls, name: str) -> _Missing:
        return getattr(_Missing(cls.__name__), name)


class _Base(metaclass=_BaseType):
    """Takes the place of a missing base class. Settings keep their defaults and what they are given, unchecked."""

    def __init__(self, **values: Any) -> None:
        vars(self).update(values)

    def __init_subclass__(cls, **_: Any) -> None:
        pass


def _no_attribute(name: str) -> None:
    raise AttributeError(name)


def _import(name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0) -> Any:
    global _imports_under_way
    _imports_under_way += 1
    try:
        return _real_import(name, globals, locals, fromlist, level)
    except ModuleNotFoundError:
        if name.startswith(OURS) or not (globals or {}).get("__name__", "").startswith(OURS):
            raise
        if name == "lazy_loader":
            return SimpleNamespace(attach_stub=lambda *_: (_no_attribute, list, []))
        return _Missing(name)
    finally:
        _imports_under_way -= 1
