"""Import the photos that a table lists: the user's own table, or those of an export by synmorph."""

from contextlib import suppress
from pathlib import Path
from typing import Any

import pandas as pd

from synmorph.datasets.exporting.record import ExportRecord
from synmorph.datasets.importing import vocabulary
from synmorph.datasets.importing.sources import Listing, Source, clean_name
from synmorph.datasets.manifest import COLUMNS
from synmorph.errors import SynmorphError
from synmorph.faces.photo import photos_in
from synmorph.io import tables
from synmorph.io.folder import Folder

_ALIASES = {"image": "path", "image_path": "path", "file": "path", "type": "method", "subject": "identity"}
_ALIASES |= {"identity_a": "identity", "sex": "gender"}
_NOBODY = ("-", "?", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "None", "null", "NULL", "unknown")
"""How a table says that an identity is not known. Case matters, since a person may be called Na or Nan."""
_FILES = ("path", "parent_a", "parent_b")
_COPIED = ("identity_b", "role", "split", "gender", "capture")


def read_table_listing(root: Path, path: Path, morph_label: int | None) -> Listing:
    """Read a table of `path` and `label`. Paths are relative to `root`."""
    return _listing("table", root, tables.read_table(path, ["path", "label"], aliases=_ALIASES), morph_label)


def read_export(root: Path, record: ExportRecord) -> Listing:
    if record.format == "webdataset":
        raise SynmorphError(f"{root} holds WebDataset shards, which cannot be imported. Export as imagefolder.")
    rows = pd.concat([Folder(root).read_parquet(name).to_pandas() for name in record.tables], ignore_index=True)
    paths = dict(zip(rows["id"], rows["path"], strict=True))
    rows = rows.assign(parent_a=rows["parent_a"].map(paths), parent_b=rows["parent_b"].map(paths))
    # What synmorph recorded of the exported files would not be true of the new copies.
    ours = {*COLUMNS, "file_name", "points"} - {*_FILES, *_COPIED, "label", "identity", "method", "medium"}
    rows = rows.drop(columns=list(ours), errors="ignore").astype("str").fillna("")
    return _listing(record.format, root, rows, morph_label=1)


def _listing(layout: str, root: Path, table: pd.DataFrame, morph_label: int | None) -> Listing:
    table["label"] = tables.labels(table, morph_label=morph_label)
    tables.refuse(table, "path", table["path"] == "", "is empty.")
    for column in table.columns.intersection(["method", "parent_a", "parent_b"]):
        table[column] = table[column].mask(tables.missing(table[column]), "")
    for column in table.columns.intersection(["identity", "identity_b"]):
        table[column] = table[column].mask(table[column].isin(_NOBODY), "").map(clean_name)
    for column in table.columns.intersection(_FILES):
        table[column] = table[column].map(lambda cell: cell and str(root / cell.replace("\\", "/")))
    if "role" in table:
        table["role"] = vocabulary.translate(table, "role", vocabulary.ROLES)
    if "medium" in table:
        table["medium"] = vocabulary.media(table)
    if "method" in table:
        table["method"] = tables.fold_spellings(table["method"])
    _refuse_contradictions(table)

    sources = [_source(record) for record in vocabulary.to_records(table)]
    on_disk: list[Path] = []
    with suppress(SynmorphError):  # the table's paths may all be absolute
        on_disk = photos_in(root)
    # A table that was typed on one system may spell an accent in another way than the disk does.
    spelled = {Path(clean_name(file)): file for file in on_disk} | {file: file for file in on_disk}

    def find(file: Path) -> Path:
        return spelled.get(file) or spelled.get(Path(clean_name(file)), file)

    for source in sources:
        source.file = find(source.file)
        source.parent_a, source.parent_b = (file and find(file) for file in (source.parent_a, source.parent_b))
    listed = {source.file for source in sources}
    unlisted = [file for file in on_disk if file not in listed]
    return Listing(layout, sources, clean_name(root.resolve().name), dict.fromkeys(unlisted, "not in the table"))


def _refuse_contradictions(table: pd.DataFrame) -> None:
    is_morph = table["label"] == "morph"
    for column in table.columns.intersection(["identity_b", "parent_b"]):
        tables.refuse(table, column, ~is_morph & (table[column] != ""), "is a second parent, on a bona fide row.")
    if "method" in table:
        says = table["method"].str.lower().str.replace(r"[\s_-]", "", regex=True).map(tables.LABELS)
        tables.refuse(table, "method", says.notna() & (says != table["label"]), "contradicts the row's label.")
    again = table["path"].duplicated() & ~table.duplicated(table.columns.intersection(["path", "label", "identity"]))
    tables.refuse(table, "path", again, "is listed twice, with another label or identity.")


def _source(record: vocabulary.Record) -> Source:
    file, parent_a, parent_b = (Path(name) if (name := record.pop(column, None)) else None for column in _FILES)
    method, is_morph = record.pop("method", None), record.pop("label") == "morph"
    copied: dict[str, Any] = {name: record.pop(name, None) for name in _COPIED}
    assert file
    source = Source(file, record.pop("identity", None), (method or "unknown") if is_morph else None, **copied)
    source.parent_a, source.parent_b = parent_a, parent_b
    source.medium = record.pop("medium", None) or "digital"
    source.extra = vocabulary.extras(record)
    return source
