"""`shards.parquet`, which lists the shards whose rows have entered the manifest, and the ids of those rows.

It is why a row that a user drops from the manifest stays dropped, and why the parts can be deleted.
"""

import json
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from synmorph.datasets.shard import ShardRecord
from synmorph.errors import SynmorphError
from synmorph.io.folder import Folder

LEDGER = "shards.parquet"
BATCH_SHARDS = 4096
_FIELDS = ("name", "stage", "settings", "inputs", "rejections", "tables")
_SCHEMA = pa.schema([*((name, pa.string()) for name in _FIELDS), ("ids", pa.list_(pa.string()))])

Entry = tuple[ShardRecord, Sequence[str]]
"""A shard, and the ids of its images."""


class Ledger:
    """It stays compressed in memory, and is unpacked in batches."""

    def __init__(self, data: bytes) -> None:
        self.data = data

    @classmethod
    def read(cls, folder: Folder) -> "Ledger | None":
        """Return None if the file is missing or cannot be read."""
        try:
            ledger = cls(folder.read(LEDGER))
            for _ in ledger.batches(["name"]):
                pass
        except (OSError, pa.ArrowException, SynmorphError):
            return None
        return ledger

    @classmethod
    def of(cls, *parts: Iterable[pa.Table]) -> "Ledger":
        """Join tables, such as another ledger's batches and the result of `entries_table`."""
        with pq.ParquetWriter(buffer := pa.BufferOutputStream(), _SCHEMA, compression="zstd") as writer:
            for table in (table for tables in parts for table in tables):
                writer.write_table(table.cast(_SCHEMA), BATCH_SHARDS)
        return cls(buffer.getvalue().to_pybytes())

    def write(self, folder: Folder) -> None:
        folder.write(LEDGER, self.data)

    def batches(self, columns: Sequence[str] | None = None) -> Iterator[pa.Table]:
        for batch in pq.ParquetFile(pa.BufferReader(self.data)).iter_batches(BATCH_SHARDS, columns=columns):
            yield pa.Table.from_batches([batch])

    def column(self, *names: str) -> Iterator[Any]:
        """Give a tuple of these fields for every shard."""
        for batch in self.batches(names):
            yield from zip(*(batch[name].to_pylist() for name in names), strict=True)

    def entries(self, where: pc.Expression | None = None) -> Iterator[Entry]:
        for batch in self.batches():
            yield from to_entries(batch if where is None else batch.filter(where))

    def holding(self, ids: Iterable[str]) -> Iterator[Entry]:
        """Give the shards that hold any of these images."""
        wanted = pa.array(list(ids), pa.string())
        for batch in self.batches():
            lists = batch["ids"].combine_chunks()
            places = pc.list_parent_indices(lists).filter(pc.is_in(lists.flatten(), wanted)).unique()
            yield from to_entries(batch.take(places))

    def replacing(self, changed: dict[str, Entry | None]) -> "Ledger":
        """Return a copy in which the named shards have other entries, or none."""
        names = pa.array(changed, pa.string())
        kept = (batch.filter(pc.invert(pc.is_in(batch["name"], names))) for batch in self.batches())
        return Ledger.of(kept, [entries_table(filter(None, changed.values()))])


def entries_table(entries: Iterable[Entry]) -> pa.Table:
    records = [
        vars(record) | {"rejections": json.dumps(record.rejections), "tables": json.dumps(record.tables), "ids": ids}
        for record, ids in entries
    ]
    return pa.Table.from_pylist(records, _SCHEMA)


def to_entries(table: pa.Table) -> Iterator[Entry]:
    for record in table.to_pylist():
        ids = record.pop("ids")
        yield ShardRecord(**record | {name: json.loads(record[name]) for name in ("rejections", "tables")}), ids
