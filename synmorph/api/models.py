"""The pretrained models."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from synmorph.morphing.catalogue import METHODS
from synmorph.weights import store


def list_models() -> list[dict[str, Any]]:
    """Return each model's record, and its state: ready, missing or damaged. What is not published is None."""
    _register_methods_files()
    return [asdict(record) | {"state": store.state(name)} for name, record in store.records().items()]


def pull_models(names: Sequence[str] | None = None) -> list[str]:
    """Download the named models, or the default ones, and return their names."""
    _register_methods_files()
    names = names or [name for name, record in store.records().items() if record.default]
    store.pull(names)
    return list(names)


def import_models(folder: str | Path) -> list[str]:
    """Copy the model files that lie under `folder` into the store, and return their names."""
    _register_methods_files()
    return store.import_folder(Path(folder))


def _register_methods_files() -> None:
    for name in METHODS:
        store.register(METHODS.target(name).weights)
