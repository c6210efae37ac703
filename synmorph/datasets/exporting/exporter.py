"""Write an export. Every file appears whole or not at all, so a second run writes only those that are missing."""

import hashlib
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from itertools import groupby

import pandas as pd
import pyarrow as pa

from synmorph.datasets.dataset import Dataset
from synmorph.datasets.exporting.card import CARD, CITATIONS, UNFINISHED_CARD, Description
from synmorph.datasets.exporting.croissant import CROISSANT, croissant
from synmorph.datasets.exporting.formats import Format, Record
from synmorph.datasets.exporting.images import Encoding, read_checked
from synmorph.datasets.exporting.record import ExportRecord
from synmorph.errors import SynmorphError
from synmorph.io.folder import Folder
from synmorph.io.lock import sole_writer
from synmorph.runtime.progress import progress
from synmorph.runtime.threads import map_in_threads
from synmorph.version import VERSION

SHARD_WRITERS = 3  # so that hashing and waiting for the disk overlap. Each holds a shard in memory.
REMOTE_WRITERS = 16


@dataclass(frozen=True)
class Exporter:
    dataset: Dataset
    rows: pd.DataFrame
    """The rows as the export shows them, with the index of the dataset's manifest."""
    layout: Format
    encoding: Encoding
    out: Folder

    def run(self, description: Description) -> None:
        record = ExportRecord(
            synmorph=VERSION,
            format=self.layout.name,
            finished=False,
            images=len(self.rows),
            tables=self.layout.table_names(set(self.rows["split"])),
            contents=hashlib.sha256(f"{self.encoding}\n{self.rows.to_csv(index=False)}".encode()).hexdigest(),
        )
        self._check_folder(record)
        with sole_writer(self.out):
            was_finished = self._check_folder(record)
            present = set(self.out.list(recursive=True))
            if not was_finished:
                record.write(self.out)
                self.out.write(CARD, UNFINISHED_CARD.encode())
            rows = self._write_images(present)
            kept = present if was_finished else set()  # the user may have edited a finished export's card
            table = pa.Table.from_pandas(rows, preserve_index=False).replace_schema_metadata()
            tables = self.layout.tables(table)
            for name in tables.keys() - kept:
                self.out.write_parquet(name, tables[name])
            documents = {
                **dict(self.layout.other_files(rows)),
                CITATIONS: description.bibtex().encode(),
                CROISSANT: croissant(description, tables).encode(),
                CARD: description.card(list(rows)).encode(),
            }
            for name, data in documents.items():
                if name not in kept:
                    self.out.write(name, data)
            record.model_copy(update={"finished": True}).write(self.out)

    def _check_folder(self, record: ExportRecord) -> bool:
        """Refuse a folder that holds anything but this very export, and say whether it is already finished."""
        if not (found := ExportRecord.read(self.out)):
            self.out.require_empty()
            return False
        if found.contents != record.contents:
            raise SynmorphError(
                f"{self.out} already holds {'an' if found.finished else 'an unfinished'} export of other images, or "
                "with other options. Choose a new folder, or delete this one."
            )
        return found.finished

    def _write_images(self, present: set[str]) -> pd.DataFrame:
        """Write the files that hold images, and return the rows with what was measured on those images."""
        writers = None if self.out.is_local else REMOTE_WRITERS
        if self.layout.container == "shard":
            writers = SHARD_WRITERS

        def write(job: tuple[str, list[Record], list[tuple[str, str]]]) -> list[Record]:
            name, records, stored = job
            if name in present:
                images = self.layout.unpack(self.out.read(name))
            else:
                images = [self.encoding.apply(read_checked(self.dataset.folder, *file)) for file in stored]
                self.out.write(name, self.layout.pack(records, images))
            return list(map(self.layout.measure, images))

        measured: list[Record] = []
        results = map_in_threads(write, self._files(), writers)
        with closing(results), progress("Exporting", len(self.rows)) as advance:
            for result in results:
                measured += result
                advance(len(result))
        return self.rows.assign(**pd.DataFrame(measured, self.rows.index, dtype="str"))

    def _files(self) -> Iterator[tuple[str, list[Record], list[tuple[str, str]]]]:
        """Give each file's name, its images' rows, and those images' paths and hashes in the dataset."""
        stored = self.dataset.manifest.loc[self.rows.index]
        table = pa.Table.from_pandas(self.rows, preserve_index=False)
        records = (record for batch in table.to_batches(1024) for record in batch.to_pylist())
        images = zip(records, zip(stored["path"], stored["sha256"], strict=True), strict=True)
        for name, group in groupby(images, lambda image: image[0][self.layout.container]):
            rows, files = zip(*group, strict=True)
            yield name, list(rows), list(files)
