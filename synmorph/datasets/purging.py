"""Carry out a removal that has been decided, in steps that can be repeated after a kill."""

import hashlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

import pyarrow as pa
import pyarrow.parquet as pq
from pydantic import BaseModel

from synmorph.datasets.card import CONTACT_SHEET, write_card
from synmorph.datasets.contents import Contents
from synmorph.datasets.dataset import Dataset
from synmorph.datasets.info import DatasetInfo
from synmorph.datasets.ledger import Entry
from synmorph.datasets.manifest import RECONSTRUCTED, is_among, write_manifest
from synmorph.datasets.pair_table import PairTable
from synmorph.datasets.shard import IMPORT, PARTS, DamagedPart, ShardRecord, read_part, write_part
from synmorph.datasets.side_tables import list_files, list_tables, write_side_file
from synmorph.io.folder import Folder
from synmorph.io.lock import sole_writer

JOURNAL = ".removing.json"
DERIVED = ("cache", "report", CONTACT_SHEET)
"""These may show anyone, and are made again when they are needed."""


class Removal(BaseModel):
    """What a removal takes away."""

    identities: list[str]
    images: dict[str, str]
    """The path of each image, by its id."""
    derived: list[str]
    """The folders and files that are deleted whole."""


class RemovalJournal(BaseModel):
    """It is written first and deleted last, so that whoever next writes to the folder can finish the removal."""

    removal: Removal
    unpaired: list[str]
    """The people who leave the table of pairs: those removed, and those who lost the photo that was morphed."""
    info: DatasetInfo
    pairs_changed: bool


@contextmanager
def editing(folder: Folder) -> Iterator[Removal | None]:
    """Hold a dataset's lock. A removal that was interrupted is finished first, and is what this yields."""
    with sole_writer(folder):
        journal = RemovalJournal.model_validate_json(folder.read(JOURNAL)) if folder.exists(JOURNAL) else None
        if journal:
            carry_out(Contents(folder), journal, resuming=True)
        yield journal.removal if journal else None


def carry_out(contents: Contents, journal: RemovalJournal, resuming: bool) -> None:
    """Each step can be repeated. The manifest goes first, so that readers lose sight of the rows at once."""
    folder, images = contents.folder, journal.removal.images
    journal.info.write(folder)
    write_manifest(folder, contents.schema, (batch.filter(~is_among("id", images)) for batch in contents.batches()))
    files = [path for path in images.values() if path.endswith(".png")]  # an edited manifest could name a folder
    list(folder.concurrently(folder.delete, [*files, *DERIVED]))
    if table := PairTable.read(folder):
        table.forget(journal.unpaired, images)
        table.write(folder)
    _purge_unrecorded_files(contents, set(images))

    shards = {record.name: (record, ids) for record, ids in contents.ledger.holding(images)}
    if journal.info.imported:  # any of their records may name a file, or hold a hash of the list of pairs
        shards |= {
            record.name: (record, ids)
            for record, ids in contents.ledger.entries()
            if (record.stage == IMPORT and record.rejections) or (journal.pairs_changed and record.settings)
        }
    purged = folder.concurrently(lambda entry: _purge_shard(folder, *entry, journal, resuming), shards.values())
    contents.ledger.replacing(dict(zip(shards, purged, strict=True))).write(folder)
    write_card(Dataset(folder.location))
    folder.delete(JOURNAL)


def _purge_shard(
    folder: Folder, record: ShardRecord, ids: Sequence[str], journal: RemovalJournal, resuming: bool
) -> Entry | None:
    """Rewrite a shard's files without the images. A shard that is named after a real person's photo goes whole."""
    gone, part = set(ids) & journal.removal.images.keys(), f"{PARTS}/{record.name}.parquet"
    if journal.info.imported and any(record.name.endswith(key.removesuffix(f"-{RECONSTRUCTED}")) for key in gone):
        for name in (part, *(f"{table}/{record.name}.parquet" for table in record.tables)):
            folder.delete(name)
        return None
    tables = {
        table: _purge_side_file(folder, table, record.name, gone, None if resuming else sha256) or sha256
        for table, sha256 in record.tables.items()
    }
    # A hash of a real person's ids is not salted, and an import's rejections name files.
    record = replace(record, tables=tables, inputs=None, rejections={} if record.stage == IMPORT else record.rejections)
    record = replace(record, settings=None) if journal.pairs_changed else record
    try:
        write_part(folder, record, read_part(folder, record.name)[1].filter(~is_among("id", gone)))
    except (FileNotFoundError, DamagedPart):
        folder.delete(part)
    return record, [key for key in ids if key not in gone]


def _purge_side_file(folder: Folder, table: str, name: str, gone: set[str], sha256: str | None) -> str | None:
    """Return the file's new hash. A damaged file may show anyone, so it is deleted, and `repair` makes it again."""
    path = f"{table}/{name}.parquet"
    try:
        data = folder.read(path)
    except FileNotFoundError:
        return None
    found = hashlib.sha256(data).hexdigest()
    try:
        entries = pq.ParquetFile(pa.BufferReader(data)).read(use_threads=False)
        kept = entries.filter(~is_among("id", gone))
    except (pa.ArrowException, OSError):
        kept = None
    if kept is None or sha256 not in (None, found):
        folder.delete(path)
        return None
    return found if len(kept) == len(entries) else write_side_file(folder, table, name, kept)


def _purge_unrecorded_files(contents: Contents, gone: set[str]) -> None:
    """Cached features and a sync tool's copies belong to no shard, so each of them is searched."""
    folder, recorded = contents.folder, contents.inputs
    for table in [*list_tables(folder), PARTS]:
        for name in list_files(folder, table):
            if name not in recorded:
                _purge_side_file(folder, table, name, gone, None)
