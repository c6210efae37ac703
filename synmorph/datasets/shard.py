"""A shard is the unit of work and of resuming. It writes its images, then its side tables, and last its part."""

import copy
import hashlib
import json
import re
from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace

import pyarrow as pa
import pyarrow.parquet as pq

from synmorph.arrays import Floats, Image
from synmorph.datasets.info import DatasetInfo
from synmorph.datasets.manifest import ManifestRow, to_rows, to_table
from synmorph.datasets.side_tables import read_vectors, write_vectors
from synmorph.datasets.upgrades import upgrade_part
from synmorph.errors import SynmorphError
from synmorph.io.folder import Folder

PARTS = "parts"
IMPORT = "import"
"""The stage of the shards that hold imported files."""


class DamagedPart(SynmorphError):
    """A file among the parts is not a part that can be read."""


@dataclass(frozen=True)
class ShardRecord:
    """What is remembered of a finished shard."""

    name: str
    stage: str
    settings: str | None = None
    """A hash of its stage's settings. None stands for the settings in `dataset.json`."""
    inputs: str | None = None
    """A hash of the ids of the images that it was made from, where that is known."""
    rejections: dict[str, int] = field(default_factory=dict)
    tables: dict[str, str | None] = field(default_factory=dict)
    """The side tables that it wrote a file to, each with that file's SHA-256 where that is known."""


class Shard:
    def __init__(
        self,
        folder: Folder,
        name: str,
        info: DatasetInfo,
        stage: str = IMPORT,
        settings: str | None = None,
        inputs: str | None = None,
    ) -> None:
        self.folder, self.name, self.encoder = folder, name, info.encoder
        self.record = ShardRecord(name, stage, settings, inputs)
        self.rows: list[ManifestRow] = []
        self.rejections: Counter[str] = Counter()
        self.vectors: dict[str, dict[str, Floats]] = defaultdict(dict)

    def sibling(self, name: str) -> "Shard":
        """Return an empty shard of the same stage and dataset."""
        other = copy.copy(self)
        other.name, other.record = name, replace(self.record, name=name)
        other.rows, other.rejections, other.vectors = [], Counter(), defaultdict(dict)
        return other

    def add(self, row: ManifestRow, image: Image, vectors: Mapping[str, Floats]) -> None:
        """Write the image now. `vectors` maps side tables to this image's entry in each."""
        png = self.encoder(image)
        # The subfolder bounds the number of files in a folder, whatever the ids look like.
        path = f"images/{row.kind}/{hashlib.sha256(self.name.encode()).hexdigest()[:2]}/{row.id}.png"
        self.folder.write(path, png)
        height, width = image.shape[:2]
        self.include(
            replace(row, path=path, sha256=hashlib.sha256(png).hexdigest(), width=width, height=height), vectors
        )

    def include(self, row: ManifestRow, vectors: Mapping[str, Floats]) -> None:
        """Take in an image that is already written."""
        self.rows.append(row)
        for table, vector in vectors.items():
            self.vectors[table][row.id] = vector

    def commit(self, under: str = "") -> None:
        """Mark the shard as finished. `under` puts its tables in a subfolder, outside the dataset proper."""
        hashes = {row.id: row.sha256 for row in self.rows}
        tables: dict[str, str | None] = {
            table: write_vectors(self.folder, under + table, self.name, vectors, hashes)
            for table, vectors in self.vectors.items()
        }
        record = replace(self.record, rejections=dict(self.rejections), tables=tables)
        write_part(self.folder, record, to_table(self.rows), under)


def write_part(folder: Folder, record: ShardRecord, rows: pa.Table, under: str = "") -> None:
    part = rows.replace_schema_metadata({"shard": json.dumps(asdict(record))})
    folder.write_parquet(f"{under}{PARTS}/{record.name}.parquet", part)


def finished_shards(folder: Folder, under: str = "") -> list[str]:
    """Return the names of the parts. No shard has spaces or brackets in its name, as a sync tool's copy has."""
    return [name[:-8] for name in folder.list(under + PARTS) if re.fullmatch(r"\w[\w.+-]*\.parquet", name)]


def read_part(folder: Folder, name: str, under: str = "") -> tuple[ShardRecord, pa.Table]:
    """Return a shard's record and its rows. A part that was copied under another name gives its true one."""
    data = folder.read(file := f"{under}{PARTS}/{name}.parquet")
    try:
        part = pq.ParquetFile(pa.BufferReader(data)).read(use_threads=False)
        return ShardRecord(**upgrade_part(name, part)), part.replace_schema_metadata()
    except (pa.ArrowException, OSError, KeyError, TypeError, ValueError) as error:
        raise DamagedPart(f"{folder}/{file} is damaged, or is not a shard's part.") from error


def read_shard(
    folder: Folder, name: str, under: str = ""
) -> tuple[list[tuple[ManifestRow, dict[str, Floats]]], Counter[str]]:
    """Return each row with its entries in the side tables, and the shard's rejections."""
    record, part = read_part(folder, name, under)
    stored = {table: read_vectors(folder, under + table, [name]) for table in record.tables}
    images = [(row, {table: stored[table][row.id] for table in stored}) for row in to_rows(part)]
    return images, Counter(record.rejections)
