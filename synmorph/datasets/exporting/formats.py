"""The layouts that a dataset can be exported in."""

import hashlib
import io
import json
import re
import tarfile
import threading
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from synmorph.datasets.manifest import SPLITS
from synmorph.datasets.trials import detection_trials
from synmorph.errors import FailureToAcquire
from synmorph.faces.locator import FaceLocator
from synmorph.faces.photo import read_photo
from synmorph.runtime.seeds import derive_rng

TABLE = "metadata.parquet"
CLASSES = ("bonafide", "morph")
"""The labels, in the order of their numbers."""
SHARD_IMAGES = 100
SMDD_SUFFIXES = {"train": "t", "dev": "d", "test": "e"}

Record = dict[str, Any]


class Format(ABC):
    """A layout. By default each image is a file of its own, at its row's `path`, and one table lists them all."""

    name: ClassVar[str]
    container: ClassVar[str] = "path"
    """The column that names the file in which an image lies."""

    def admits(self, manifest: pd.DataFrame) -> pd.Series:
        """Say which rows have a place in this layout."""
        return pd.Series(True, manifest.index)

    @abstractmethod
    def place(self, rows: pd.DataFrame, everyone: pd.Series, suffix: str) -> pd.DataFrame:
        """Add each row's `path` in the export. `everyone` names all people and images, exported or not."""

    @abstractmethod
    def describe(self, split: str) -> str:
        """Explain the layout and how to load it, as Markdown for the card. `split` is one that the export has."""

    def pack(self, records: list[Record], images: Iterable[bytes]) -> bytes:
        """Make one file of the export from the images that lie in it."""
        return next(iter(images))

    def unpack(self, file: bytes) -> list[bytes]:
        """Give back the images that `pack` was given."""
        return [file]

    def measure(self, image: bytes) -> Record:
        """Give the columns that depend on an exported image's bytes."""
        return {"sha256": hashlib.sha256(image).hexdigest()}

    def table_names(self, splits: Iterable[str]) -> list[str]:
        return [TABLE]

    def tables(self, table: pa.Table) -> dict[str, pa.Table]:
        """Divide the rows among the files that `table_names` gives."""
        return {TABLE: table}

    def other_files(self, rows: pd.DataFrame) -> Iterator[tuple[str, bytes]]:
        return iter(())


class WebDataset(Format):
    name, container = "webdataset", "shard"

    def place(self, rows: pd.DataFrame, everyone: pd.Series, suffix: str) -> pd.DataFrame:
        placed = []
        for split, images in rows.groupby("split"):
            # Shards are read in order, so a run of one class would be all that a batch sees.
            images = images.iloc[derive_rng("export", str(split)).permutation(len(images))]
            shards = [f"{split}-{place // SHARD_IMAGES:06d}.tar" for place in range(len(images))]
            placed.append(images.assign(path=_stems(images) + f".{suffix}", shard=shards))
        return pd.concat(placed)

    def describe(self, split: str) -> str:
        return f"""\
The images lie in WebDataset shards of up to {SHARD_IMAGES}, shuffled within each split. Each comes with a `cls` (0 for
bona fide, 1 for a morph) and a `json`, which is its row of `{TABLE}`.

```python
import glob

import webdataset

samples = webdataset.WebDataset(sorted(glob.glob("{split}-*.tar")), shardshuffle=100).decode("pil")
```"""

    def pack(self, records: list[Record], images: Iterable[bytes]) -> bytes:
        with tarfile.open(fileobj=(archive := io.BytesIO()), mode="w") as tar:
            for record, image in zip(records, images, strict=True):
                key, _, suffix = record["path"].partition(".")
                label, row = CLASSES.index(record["label"]), json.dumps(record | self.measure(image), default=str)
                for kind, data in {suffix: image, "cls": str(label).encode(), "json": row.encode()}.items():
                    member = tarfile.TarInfo(f"{key}.{kind}")
                    member.size = len(data)
                    tar.addfile(member, io.BytesIO(data))
        return archive.getvalue()

    def unpack(self, file: bytes) -> list[bytes]:
        with tarfile.open(fileobj=io.BytesIO(file)) as tar:
            return [file[image.offset_data : image.offset_data + image.size] for image in tar.getmembers()[::3]]


class Smdd(Format):
    name = "smdd"

    def __init__(self) -> None:
        self._lock = threading.Lock()

    @cached_property
    def _locator(self) -> FaceLocator:
        return FaceLocator()

    def admits(self, manifest: pd.DataFrame) -> pd.Series:
        return manifest["id"].isin(detection_trials(manifest, differential=False)["image_id"])

    def place(self, rows: pd.DataFrame, everyone: pd.Series, suffix: str) -> pd.DataFrame:
        # People are numbered over the whole dataset, so that two exports of it never share a number by chance.
        numbers = {name: f"img{number:06d}" for number, name in enumerate(everyone)}
        paths = []
        for place, row in enumerate(rows.itertuples()):
            names = [numbers[one] for one in (row.identity, row.identity_b) if one in numbers] or [numbers[row.id]]
            folder, names = ("m15k", ["morphed", *names]) if row.label == "morph" else ("os25k_bf", names)
            paths.append(f"{folder}_{SMDD_SUFFIXES[row.split]}/{'_'.join(names)}_{place:06d}.{suffix}")
        return rows.assign(path=paths)

    def describe(self, split: str) -> str:
        return f"""\
The layout is that of the SMDD dataset: bona fides in folders that start with os25k_bf and morphs in those that start
with m15k, ending in _t for train, _d for dev and _e for test. Each split has a protocol such as `{split}.csv`, of
`image_path,label`, and a box file such as `{split}_bb.txt`, of path, x1 x2 y1 y2 and five points. An image in which no
face was found has no box. `{TABLE}` has a row for each image."""

    def measure(self, image: bytes) -> Record:
        found: Record = {"box": None, "points": None}
        pixels = read_photo(image)
        # The threads take turns with one locator, which is slow to load.
        with self._lock, suppress(FailureToAcquire):
            face = self._locator.find(pixels)
            for name, values in (("box", face.box), ("points", face.five_points.ravel())):
                found[name] = " ".join(map(str, np.rint(values).astype(int)))
        return super().measure(image) | found

    def other_files(self, rows: pd.DataFrame) -> Iterator[tuple[str, bytes]]:
        for split, images in rows.groupby("split"):
            protocol = ["image_path,label", *(images["path"] + "," + images["label"].replace("morph", "attack"))]
            boxes = []
            for row in images.dropna(subset="box").itertuples():
                left, top, right, bottom = row.box.split()
                boxes.append(f"{row.path} {left} {right} {top} {bottom} {row.points}")
            for name, lines in ((f"{split}.csv", protocol), (f"{split}_bb.txt", boxes)):
                yield name, "".join(f"{line}\n" for line in lines).encode()


class ImageFolder(Format):
    name = "imagefolder"

    def place(self, rows: pd.DataFrame, everyone: pd.Series, suffix: str) -> pd.DataFrame:
        return rows.assign(path=rows["split"] + "/" + rows["label"] + "/" + _stems(rows) + f".{suffix}")

    def describe(self, split: str) -> str:
        return f"""\
Each split has a folder with a subfolder for each class, and a table such as `{split}/{TABLE}`. Its `label` is 0 for
bona fide and 1 for a morph. Hugging Face's `datasets` calls the dev split `validation`.

```python
import datasets

splits = datasets.load_dataset("path/to/this/folder")
```"""

    def table_names(self, splits: Iterable[str]) -> list[str]:
        return [f"{split}/{TABLE}" for split in SPLITS if split in splits]

    def tables(self, table: pa.Table) -> dict[str, pa.Table]:
        numbers = pc.index_in(table["label"], pa.array(CLASSES)).cast(pa.int64())
        table = table.set_column(table.schema.get_field_index("label"), "label", numbers)
        table = table.add_column(0, "file_name", pc.replace_substring_regex(table["path"], "^[a-z]+/(.*)", r"\1"))
        # `datasets` reads the names of the classes from this note, with or without the card.
        features = {"label": {"names": CLASSES, "_type": "ClassLabel"}}
        table = table.replace_schema_metadata({"huggingface": json.dumps({"info": {"features": features}})})
        names = self.table_names(table["split"].unique().to_pylist())
        return {name: table.filter(pc.field("split") == name.partition("/")[0]) for name in names}


FORMATS: dict[str, type[Format]] = {layout.name: layout for layout in (WebDataset, Smdd, ImageFolder)}


def _stems(rows: pd.DataFrame) -> pd.Series:
    """Ids as file names. WebDataset takes all after the first point for the suffix, so none may hold one."""
    return rows["id"].map(lambda name: re.sub(r"[^\w+-]", "_", name))
