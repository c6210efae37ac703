"""Write a dataset in another tool's layout."""

import os
from collections.abc import Sequence
from pathlib import Path

from synmorph.datasets.dataset import Dataset
from synmorph.datasets.exporting.card import Description
from synmorph.datasets.exporting.exporter import Exporter
from synmorph.datasets.exporting.formats import FORMATS
from synmorph.datasets.exporting.images import Encoding
from synmorph.datasets.exporting.record import RECORD
from synmorph.datasets.exporting.selection import select_rows, shared_rows
from synmorph.errors import SynmorphError
from synmorph.faces.photo import Size, parse_size
from synmorph.io.folder import Folder
from synmorph.io.outputs import check_output
from synmorph.io.tables import write_table


def export(
    dataset: str | os.PathLike[str],
    out: str | os.PathLike[str],
    format: str = "webdataset",
    *,
    split: str | None = None,
    query: str | None = None,
    jpeg: int | None = None,
    size: str | Size | None = None,
    columns: str | Sequence[str] = (),
    key: str | Path | None = None,
) -> int:
    """Export a dataset as `webdataset`, `smdd` or `imagefolder`, and return the number of images.

    `out` is a new folder, or one in which this same export was interrupted. Real people get pseudonyms and lose their
    details, except for the `columns` that are named. `key` is a CSV file, outside the export, that undoes the
    pseudonyms. docs/exporting.md has the details.
    """
    if format not in FORMATS:
        raise SynmorphError(f"There is no format {format!r}. Choose from: {', '.join(FORMATS)}.")
    data, folder, layout = Dataset(dataset), Folder(out), FORMATS[format]()
    encoding = Encoding(jpeg, None if size is None else parse_size(size), data.info.compressed)
    columns = [name.strip() for name in (columns.split(",") if isinstance(columns, str) else columns) if name.strip()]
    if folder.is_local:
        check_output(Path(folder.location, RECORD))
    if key:
        check_output(key)
        if folder.is_local and Path(key).resolve().is_relative_to(Path(folder.location).resolve()):
            raise SynmorphError(f"{key} would be shared with the export. Choose a place outside {folder}.")

    rows = shared_rows(data, select_rows(data, layout, split, query), layout, encoding, columns)
    Exporter(data, rows, layout, encoding, folder).run(Description(data, rows, layout, encoding, query, columns))
    if key:
        names = ["id", "identity", "identity_b"]
        true = data.manifest.loc[rows.index].filter([*names, "original"])
        write_table(rows[["path", *names]].add_prefix("exported_").join(true), key)
    return len(rows)
