"""The unit of work and of resuming: images first, then side tables, and last the part that says it is finished."""

import hashlib
import json
from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import replace

import pyarrow as pa

from synmorph.arrays import Floats, Image
from synmorph.datasets.info import DatasetInfo
from synmorph.datasets.manifest import ManifestRow, to_table
from synmorph.datasets.side_tables import read_vectors, write_vectors
from synmorph.io.folder import Folder

PARTS = "parts"


class Shard:
    def __init__(self, folder: Folder, name: str, info: DatasetInfo) -> None:
        self.folder = folder
        self.name = name
        self.info = info
        self.rows: list[ManifestRow] = []
        self.rejections: Counter[str] = Counter()
        self.vectors: dict[str, dict[str, Floats]] = defaultdict(dict)

    def add(self, row: ManifestRow, image: Image, vectors: Mapping[str, Floats]) -> None:
        """Write the image now. `vectors` maps side tables to this image's entry in each."""
        png = self.info.encode(image)
        # A bounded number of files a folder, whatever an id looks like.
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
        """`under` puts the tables in a subfolder, out of the dataset proper."""
        for table, vectors in self.vectors.items():
            write_vectors(self.folder, under + table, self.name, vectors)
        notes = {"rejections": json.dumps(self.rejections), "side_tables": json.dumps([*self.vectors])}
        part = to_table(self.rows).replace_schema_metadata(notes)
        self.folder.write_parquet(f"{under}{PARTS}/{self.name}.parquet", part)


def finished_shards(folder: Folder, under: str = "") -> list[str]:
    names = folder.list(under + PARTS)
    return [name.removesuffix(".parquet") for name in names if name.endswith(".parquet") and not name.startswith(".")]


def read_part(folder: Folder, name: str, under: str = "") -> tuple[pa.Table, Counter[str], list[str]]:
    """A finished shard's rows, its rejections by reason, and the side tables that it wrote to."""
    part = folder.read_parquet(f"{under}{PARTS}/{name}.parquet")
    rejections, tables = (json.loads(part.schema.metadata[note]) for note in (b"rejections", b"side_tables"))
    return part.replace_schema_metadata(), Counter(rejections), tables


def read_shard(
    folder: Folder, name: str, under: str = ""
) -> tuple[list[tuple[ManifestRow, dict[str, Floats]]], Counter[str]]:
    """Each row with its entries in the side tables, and the shard's rejections."""
    part, rejections, tables = read_part(folder, name, under)
    stored = {table: read_vectors(folder, under + table, [name]) for table in tables}
    rows = map(ManifestRow.of, part.to_pylist())
    return [(row, {table: stored[table][row.id] for table in tables}) for row in rows], rejections
