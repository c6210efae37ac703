"""A row of the manifest. docs/dataset-format.md describes each column."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields
from typing import Any, Literal

import pyarrow as pa

MANIFEST = "manifest.parquet"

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
        """From a record of the manifest, where what is missing may be None or NaN."""
        present: dict[str, Any] = {name: None if value != value else value for name, value in record.items()}
        extra = {name: value for name, value in present.items() if name not in COLUMNS}
        return cls(**{name: present[name] for name in COLUMNS}, extra=extra)


COLUMNS = tuple(column.name for column in fields(ManifestRow) if column.name != "extra")
_NUMERIC = {"alpha": pa.float64(), "width": pa.int32(), "height": pa.int32()}


def to_table(rows: Iterable[ManifestRow]) -> pa.Table:
    records: list[dict[str, Any]] = [vars(row) | row.extra for row in rows]
    names = dict.fromkeys([*COLUMNS, *(name for record in records for name in record["extra"])])
    return pa.Table.from_pylist(records, pa.schema((name, _NUMERIC.get(name, pa.string())) for name in names))
