"""The manifest, which has a row for each image. docs/dataset-format.md describes each column."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any, Literal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from synmorph.errors import SynmorphError
from synmorph.io.folder import Folder

MANIFEST = "manifest.parquet"
BATCH_ROWS = 1 << 16

Kind = Literal["base", "ifgs", "ifgd", "frpca", "photo", "control", "morph"]
SPLITS = ("train", "dev", "test")
RECONSTRUCTED = "reconstructed"
"""The `processing` of a control that is the generator's version of a photo."""


@dataclass(frozen=True, kw_only=True)
class ManifestRow:
    id: str
    path: str = ""
    sha256: str = ""
    label: Literal["bonafide", "morph"] = "bonafide"
    kind: Kind
    role: Literal["enrolment", "probe"] = "enrolment"
    identity: str | None
    split: str | None = None
    gender: str | None = None
    identity_b: str | None = None
    method: str | None = None
    alpha: float | None = None
    alpha_texture: float | None = None
    parent_a: str | None = None
    parent_b: str | None = None
    background: str | None = None
    source: str
    capture: str | None = None
    medium: str = "digital"
    processing: str | None = None
    edits: str | None = None
    width: int = 0
    height: int = 0
    extra: dict[str, str | None] = field(default_factory=dict)
    """The columns that the user brought."""

    @classmethod
    def of(cls, record: Mapping[str, Any]) -> "ManifestRow":
        """Make a row from a record of the manifest. Of the user's own columns it keeps those that hold text."""
        present = {name: None if value != value else value for name, value in record.items()}  # NaN means missing
        extra = {
            name: value for name, value in present.items() if name not in COLUMNS and isinstance(value, str | None)
        }
        known: dict[str, Any] = {name: present.get(name) for name in COLUMNS}
        return cls(**known, extra=extra)


COLUMNS = tuple(column.name for column in fields(ManifestRow) if column.name != "extra")
_NUMERIC = {"alpha": pa.float64(), "alpha_texture": pa.float64(), "width": pa.int32(), "height": pa.int32()}
SCHEMA = pa.schema((name, _NUMERIC.get(name, pa.string())) for name in COLUMNS)
_REQUIRED = ("id", "path", "sha256", "label", "kind", "role", "identity", "split")


def to_table(rows: Iterable[ManifestRow]) -> pa.Table:
    records: list[dict[str, Any]] = [vars(row) | row.extra for row in rows]
    extra = dict.fromkeys(name for record in records for name in record["extra"])
    return pa.Table.from_pylist(records, pa.schema([*SCHEMA, *((name, pa.string()) for name in extra)]))


def to_rows(table: pa.Table) -> list[ManifestRow]:
    return [ManifestRow.of(record) for record in table.to_pylist()]


def joint_schema(schemas: Iterable[pa.Schema]) -> pa.Schema:
    """Return synmorph's columns, and then every other column of the schemas. One of mixed types becomes text."""
    types: dict[str, pa.DataType] = {}
    for column in (column for schema in schemas for column in schema):
        if column.name not in COLUMNS and not column.name.startswith("__index_level_"):  # pandas saves its index so
            kind = (
                pa.string() if pa.types.is_null(column.type) or pa.types.is_large_string(column.type) else column.type
            )
            types[column.name] = kind if types.get(column.name, kind) == kind else pa.string()
    return pa.schema([*SCHEMA, *types.items()])


def conform(table: pa.Table, schema: pa.Schema) -> pa.Table:
    """Give a table the schema's columns and types. A column that it lacks reads as null."""
    filled = {name for name in table.column_names if table[name].null_count < len(table)}
    columns = [table[c.name].cast(c.type) if c.name in filled else pa.nulls(len(table), c.type) for c in schema]
    return pa.Table.from_arrays(columns, schema=schema)


def is_among(column: str, values: Iterable[str | None]) -> pc.Expression:
    """Return a filter for the rows whose `column` holds one of the values."""
    return pc.field(column).isin(pa.array([value for value in values if value is not None], pa.string()))


def id_hashes(ids: pa.ChunkedArray) -> np.ndarray:
    """Return a 64-bit hash of each id. Millions of them can be compared in little memory."""
    return pd.util.hash_array(ids.to_numpy(), categorize=False)


class DamagedManifest(SynmorphError):
    """The file is not Parquet that can be read."""


class Manifest:
    """The manifest as it was when it was opened. It stays compressed in memory, and is unpacked in batches."""

    def __init__(self, folder: Folder) -> None:
        self._name = f"{folder}/{MANIFEST}"
        self._data = folder.read(MANIFEST)
        try:
            file = self._open()
        except (pa.ArrowException, OSError) as error:
            raise self._damaged(error) from error
        if absent := [name for name in _REQUIRED if name not in file.schema_arrow.names]:
            raise SynmorphError(f"{self._name} lacks the columns {', '.join(absent)}.")
        self.schema, self._rows = joint_schema([file.schema_arrow]), file.metadata.num_rows

    def __len__(self) -> int:
        return self._rows

    def batches(self, columns: Sequence[str] | None = None) -> Iterator[pa.Table]:
        schema = pa.schema(map(self.schema.field, columns)) if columns else self.schema
        try:
            file = self._open()
            for batch in file.iter_batches(
                BATCH_ROWS, columns=[n for n in schema.names if n in file.schema_arrow.names]
            ):
                yield conform(pa.Table.from_batches([batch]), schema)
        except (pa.ArrowException, OSError) as error:
            raise self._damaged(error) from error

    def select(self, where: pc.Expression | None = None, columns: Sequence[str] | None = None) -> pa.Table:
        """Return the rows that pass a filter. `columns` must include those that the filter reads."""
        found = [batch if where is None else batch.filter(where) for batch in self.batches(columns)]
        return pa.concat_tables([self.schema.empty_table().select(columns or self.schema.names), *found])

    def _open(self) -> pq.ParquetFile:
        return pq.ParquetFile(pa.BufferReader(self._data))

    def _damaged(self, error: Exception) -> SynmorphError:
        return DamagedManifest(f"{self._name} is damaged ({error}). `synmorph repair` restores it from the parts.")


def write_manifest(folder: Folder, schema: pa.Schema, tables: Iterable[pa.Table]) -> None:
    """Replace the manifest with these rows, of which only one table is in memory at a time."""
    with folder.writing(MANIFEST) as file, pq.ParquetWriter(file, schema, compression="zstd") as writer:
        for table in tables:
            writer.write_table(conform(table, schema), BATCH_ROWS)
