"""Write a dataset's images in other tools' layouts. The files' bytes, and so their marks, stay as they are."""

import hashlib
import io
import json
import tarfile
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import numpy as np
import pandas as pd

from synmorph.datasets.dataset import Dataset
from synmorph.errors import FailureToAcquire, SynmorphError
from synmorph.faces.locator import FaceLocator
from synmorph.faces.photo import read_photo
from synmorph.io.folder import Folder
from synmorph.runtime.seeds import derive_rng

SHARD_IMAGES = 100
WRITERS = 3  # so that hashing and waiting for the disk overlap. Each holds a shard in memory.
SMDD_SUFFIXES = {"train": "t", "dev": "d", "test": "e"}

Exporter = Callable[[Dataset, pd.DataFrame, Folder], Iterator[int]]
"""Yields the number of images as it writes them."""


def webdataset(dataset: Dataset, rows: pd.DataFrame, out: Folder) -> Iterator[int]:
    """`<split>-000000.tar`, with `.png`, `.cls` (1 for a morph) and `.json` (the manifest's row) for each image."""
    shards = {}
    for split, images in rows.groupby("split"):
        # Shards are read in order, so a run of one class would be all that a batch sees.
        images = images.iloc[derive_rng("export", str(split)).permutation(len(images))]
        for number, start in enumerate(range(0, len(images), SHARD_IMAGES)):
            shards[f"{split}-{number:06d}.tar"] = images.iloc[start : start + SHARD_IMAGES]

    def write(name: str) -> int:
        out.write(name, _tar(dataset, shards[name]))
        return len(shards[name])

    with ThreadPoolExecutor(WRITERS) as threads:
        yield from threads.map(write, shards)


def _tar(dataset: Dataset, rows: pd.DataFrame) -> bytes:
    with tarfile.open(fileobj=(archive := io.BytesIO()), mode="w") as tar:
        for record in json.loads(rows.to_json(orient="records")):
            label = b"1" if record["label"] == "morph" else b"0"
            members = {"png": _checked(dataset, record), "cls": label, "json": json.dumps(record).encode()}
            for suffix, data in members.items():
                member = tarfile.TarInfo(f"{record['id'].replace('.', '_')}.{suffix}")
                member.size = len(data)
                tar.addfile(member, io.BytesIO(data))
    return archive.getvalue()


def smdd(dataset: Dataset, rows: pd.DataFrame, out: Folder) -> Iterator[int]:
    """SMDD's folders and names, with a protocol and a box file for each split. Only enrolment images have a place."""
    detector = FaceLocator()
    people = pd.concat([rows["identity"].fillna(rows["id"]), rows["identity_b"].dropna()]).unique()
    numbers = {person: f"img{number:06d}" for number, person in enumerate(people)}
    for split, images in rows.groupby("split"):
        protocol, boxes = ["image_path,label"], []
        for place, record in enumerate(images.to_dict("records")):
            names = [numbers[person] for person in (record["identity"], record["identity_b"]) if person in numbers]
            is_morph, suffix = record["label"] == "morph", SMDD_SUFFIXES[str(split)]
            stem = "_".join([*(["morphed"] * is_morph), *(names or [numbers[record["id"]]]), f"{place:06d}"])
            path = f"{'m15k' if is_morph else 'os25k_bf'}_{suffix}/{stem}.png"
            out.write(path, png := _checked(dataset, record))
            protocol.append(f"{path},{'attack' if is_morph else 'bonafide'}")
            with suppress(FailureToAcquire):
                face = detector.find(read_photo(png))
                points = np.concatenate([face.box[[0, 2, 1, 3]], face.five_points.ravel()])
                boxes.append(" ".join([path, *map(str, np.rint(points).astype(int))]))
            yield 1
        for name, lines in ((f"{split}.csv", protocol), (f"{split}_bb.txt", boxes)):
            out.write(name, "".join(f"{line}\n" for line in lines).encode())


EXPORTERS: dict[str, Exporter] = {"webdataset": webdataset, "smdd": smdd}


def _checked(dataset: Dataset, record: Mapping) -> bytes:
    data = dataset.folder.read(record["path"])
    if hashlib.sha256(data).hexdigest() != record["sha256"]:
        raise SynmorphError(f"{record['path']} in {dataset.folder} is damaged. Run `synmorph verify`.")
    return data
