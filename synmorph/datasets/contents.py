"""All the finished work in a dataset's folder: what the manifest holds, and the shards that have not entered it yet."""

import itertools
import json
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from synmorph.datasets.ledger import Entry, Ledger, entries_table
from synmorph.datasets.manifest import MANIFEST, Manifest, conform, joint_schema
from synmorph.datasets.shard import DamagedPart, ShardRecord, finished_shards, read_part
from synmorph.datasets.side_tables import list_files, list_tables
from synmorph.datasets.upgrades import rows_published, shard_of_row
from synmorph.errors import SynmorphError
from synmorph.io.folder import Folder

CARD = "README.md"
PENDING = ".pending.json"
"""What `dataset.json` is to become when the build that is under way has finished."""
PARTS_AT_ONCE = 1024


class Contents:
    """For a row that was published, the manifest is the truth, whatever a user has done to it or to the parts."""

    def __init__(self, folder: Folder, from_parts: bool = False) -> None:
        """With `from_parts`, the manifest is taken for lost."""
        self.folder = folder
        self.manifest = Manifest(folder) if folder.exists(MANIFEST) and not from_parts else None
        stored = Ledger.read(folder)
        self.ledger_is_stored = stored is not None and self.manifest is not None
        self.ledger = stored if stored and self.ledger_is_stored else Ledger.of()
        self.unpublished: dict[str, Entry] = {}
        self.unpublished_rows: list[pa.Table] = []
        self.take_in(finished_shards(folder))
        if self.manifest is not None and not stored:
            self._recover_ledger(self.manifest)
        if self.manifest is None and stored and any(name not in self.inputs for (name,) in stored.column("name")):
            raise SynmorphError(
                f"{folder} has lost {MANIFEST}, and parts that could restore it. Restore it from a copy."
            )

    @cached_property
    def inputs(self) -> dict[str, str | None]:
        """Every finished shard's name, with the hash of its inputs."""
        return dict(self.ledger.column("name", "inputs"))

    def stage_settings(self) -> dict[str, set[str | None]]:
        """For each stage that has a finished shard, return the hashes of the settings that its shards record."""
        found = defaultdict[str, set[str | None]](set)
        for stage, settings in set(self.ledger.column("stage", "settings")):
            found[stage].add(settings)
        for record, _ in self.unpublished.values():
            found[record.stage].add(record.settings)
        return dict(found)

    def shards(self, stage: str, names: Iterable[str] | None = None) -> list[Entry]:
        """Return a stage's finished shards, or those of them that are named."""
        wanted = None if names is None else set(names)
        where = pc.field("stage") == stage
        where &= pc.scalar(True) if wanted is None else pc.field("name").isin(pa.array(wanted, pa.string()))
        waiting = [entry for name, entry in self.unpublished.items() if wanted is None or name in wanted]
        return [*self.ledger.entries(where), *(entry for entry in waiting if entry[0].stage == stage)]

    def holding(self, ids: Collection[str]) -> list[Entry]:
        """Return the finished shards that hold any of these images."""
        waiting = [entry for entry in self.unpublished.values() if any(key in ids for key in entry[1])]
        return [*self.ledger.holding(ids), *waiting]

    def side_files(self) -> Iterator[list[tuple[str, str, str | None]]]:
        """Give, in batches, the table, name and hash of each file that a finished shard wrote to a side table."""
        waiting = ((name, json.dumps(record.tables)) for name, (record, _) in self.unpublished.items())
        shards = itertools.chain(self.ledger.column("name", "tables"), waiting)
        while batch := list(itertools.islice(shards, PARTS_AT_ONCE)):
            yield [(table, name, sha256) for name, tables in batch for table, sha256 in json.loads(tables).items()]

    @property
    def count(self) -> int:
        return len(self.manifest or ()) + sum(len(ids) for _, ids in self.unpublished.values())

    @property
    def schema(self) -> pa.Schema:
        """The manifest's columns keep their types, and the unpublished shards may add others."""
        ours = self.manifest.schema if self.manifest is not None else joint_schema([])
        added = joint_schema(table.schema for table in self.unpublished_rows)
        return pa.schema([*ours, *(column for column in added if column.name not in ours.names)])

    def batches(self, columns: Sequence[str] | None = None) -> Iterator[pa.Table]:
        """Give the manifest's rows, and then those of the unpublished shards in the order of their names."""
        schema = pa.schema(map(self.schema.field, columns)) if columns else self.schema
        waiting = pa.concat_tables([schema.empty_table(), *(conform(table, schema) for table in self.unpublished_rows)])
        ids = pa.array([key for _, ids in self.unpublished.values() for key in ids], pa.string())
        order = pa.array(
            dict.fromkeys(key for name in sorted(self.unpublished) for key in self.unpublished[name][1]), pa.string()
        )
        if self.manifest is not None:
            yield from (conform(batch, schema) for batch in self.manifest.batches(columns))
            if len(order):  # a kill may have come between writing the manifest and writing the ledger
                order = order.filter(pc.invert(pc.is_in(order, self._published_among(self.manifest, order))))
        yield waiting.take(pc.index_in(order, ids))

    def select(self, where: pc.Expression | None = None, columns: Sequence[str] | None = None) -> pa.Table:
        """Return the rows that pass a filter. `columns` must include those that the filter reads."""
        return pa.concat_tables(batch if where is None else batch.filter(where) for batch in self.batches(columns))

    def take_in(self, names: Iterable[str]) -> None:
        """Read the parts of these shards, unless they are known. One that cannot be read counts as unfinished."""
        new = [name for name in names if name not in self.inputs]
        for start in range(0, len(new), PARTS_AT_ONCE):
            parts = list(filter(None, self.folder.concurrently(self._read_part, new[start : start + PARTS_AT_ONCE])))
            for record, rows in parts:
                self.unpublished[record.name] = record, rows["id"].to_pylist()
                self.inputs[record.name] = record.inputs
            if parts:
                joined = pa.concat_tables((rows for _, rows in parts), promote_options="default")
                self.unpublished_rows.append(joined.combine_chunks())

    def _read_part(self, name: str) -> tuple[ShardRecord, pa.Table] | None:
        try:
            record, rows = read_part(self.folder, name)
        except DamagedPart:
            return None
        return (record, rows) if record.name == name else None

    @staticmethod
    def _published_among(manifest: Manifest, ids: pa.Array) -> pa.ChunkedArray:
        return manifest.select(pc.field("id").isin(ids), ["id"])["id"]

    def _recover_ledger(self, manifest: Manifest) -> None:
        """Work out which shards were published, for a dataset of format 1 or one that has lost its ledger."""
        in_parts = pa.array([key for _, ids in self.unpublished.values() for key in ids], pa.string())
        card = self.folder.read(CARD).decode(errors="replace") if self.folder.exists(CARD) else ""
        present = set(self._published_among(manifest, in_parts).to_pylist())
        every = rows_published(card) == len(in_parts)
        published = [entry for entry in self.unpublished.values() if every or not present.isdisjoint(entry[1])]

        orphans = defaultdict[tuple[str, str], list[str]](list)
        columns = ["id", "kind", "identity", "method", "parent_a"]
        for row in manifest.select(~pc.field("id").isin(in_parts), columns).to_pylist():
            orphans[shard_of_row(row)].append(row["id"])
        if orphans:
            files = {table: set(list_files(self.folder, table)) for table in list_tables(self.folder)}
            for (stage, name), ids in orphans.items():
                tables: dict[str, str | None] = {table: None for table in files if name in files[table]}
                record = ShardRecord(name, stage, tables=tables)
                published.append((replace(record, name=f"{name}-recovered") if name in self.inputs else record, ids))

        self.ledger = Ledger.of([entries_table(published)])
        waiting = self.unpublished.keys() - {record.name for record, _ in published}
        self.unpublished, self.unpublished_rows = {}, []
        del self.inputs
        self.take_in(sorted(waiting))


def stored_rows(folder: Folder) -> pd.DataFrame:
    """Return every finished image's row, whether or not it has been published."""
    return Contents(folder).select().to_pandas()
