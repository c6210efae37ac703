"""Make a dataset from a user's photos, or add photos to one."""

import os
from pathlib import Path

from synmorph.datasets.dataset import Dataset
from synmorph.datasets.importing.importer import run_import
from synmorph.datasets.importing.plan import Request
from synmorph.io.folder import Folder


def import_photos(
    photos: str | Path,
    out: str | os.PathLike[str],
    *,
    people: str | Path | None = None,
    layout: str = "auto",
    table: str | Path | None = None,
    source: str | None = None,
    dev: float | None = None,
    test: float | None = None,
    seed: int = 0,
    size: str = "auto",
    compress: bool = False,
    morph_label: int | None = None,
) -> Dataset:
    """Copy the photos into the dataset in `out`, which is made if it is not there. The originals are only read.

    Photos that the dataset already holds stay as they are. `morph_label` says whether 0 or 1 means morph in `table`.
    docs/importing.md has the details.
    """
    tables = [_absolute(path) if path else None for path in (people, table)]
    request = Request(
        _absolute(photos), tables[0], layout, tables[1], source, dev, test, seed, size, compress, morph_label
    )
    return run_import(request, Folder(out))


def _absolute(path: str | Path) -> Path:
    return Path(path).expanduser().absolute()
