"""The cache of detectors' inputs, which are computed once and kept as arrays that training maps into memory.

A part is `cache/<encoding>-<version>/<name>.npy`, with a row for each trial, and then `<name>.json`, which maps the
trials' keys to their rows, or to -1 for a failure to acquire. A trial's key is made of its files' hashes.
"""

import functools
import hashlib
import io
import json
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from synmorph.arrays import Floats
from synmorph.datasets.feature_cache import cache_version
from synmorph.datasets.integrity import read_checked_image
from synmorph.detectors.detector import Detector, Rows
from synmorph.errors import FailureToAcquire
from synmorph.faces.face import Face, FaceImage
from synmorph.io.folder import Folder

CACHE = "cache"
OPEN_PARTS = 512  # each holds a file descriptor


class Place(NamedTuple):
    """Where one trial's inputs lie in a cache."""

    location: str
    file: str
    row: int


class Located(NamedTuple):
    """An image of a dataset, with its landmarks."""

    path: str
    sha256: str
    landmarks: Floats

    def read(self, folder: Folder) -> FaceImage:
        image = read_checked_image(folder, self.path, self.sha256)
        return FaceImage(image, Face(self.landmarks.reshape(68, 2).astype(float)))


@dataclass(frozen=True)
class Mapped:
    """Inputs that stay on the disk until they are asked for."""

    places: Sequence[Place]

    def __len__(self) -> int:
        return len(self.places)

    def __getitem__(self, rows: Rows, /) -> np.ndarray:
        places = [self.places[row] for row in rows]
        return np.stack([_open(place.location, place.file)[place.row] for place in places])


@dataclass(frozen=True)
class Paired:
    """Inputs that are pairs of embeddings, each of which is held once."""

    embeddings: Floats
    pairs: Rows

    def __len__(self) -> int:
        return len(self.pairs)

    def __getitem__(self, rows: Rows, /) -> np.ndarray:
        return self.embeddings[self.pairs[rows]]


def read_places(cache: Folder, encoding: str) -> dict[str, Place]:
    """Return each cached trial's place, by its key. A part whose array was deleted counts as never made."""
    names = set(cache.list(subfolder := _subfolder(encoding)))
    whole = sorted(name[:-5] for name in names if name.endswith(".json") and f"{name[:-5]}.npy" in names)
    return {
        key: Place(cache.location, f"{stem}.npy", row)
        for stem in (f"{subfolder}/{name}" for name in whole)
        for key, row in json.loads(cache.read(f"{stem}.json")).items()
    }


def write_part(detector: Detector, dataset: Folder, cache: Folder, trials: Mapping[str, Sequence[Located]]) -> None:
    """Encode some trials and cache them. `trials` maps keys to an image, followed by its probe if it has one."""
    prepared, rows = [], {}
    for key, (image, *probe) in trials.items():
        rows[key] = -1
        with suppress(FailureToAcquire):
            prepared.append(detector.prepare(image.read(dataset), probe[0].read(dataset) if probe else None))
            rows[key] = len(prepared) - 1
    np.save(array := io.BytesIO(), detector.encode(prepared) if prepared else np.empty(0))
    stem = f"{_subfolder(detector.encoding)}/{hashlib.sha256(json.dumps(rows).encode()).hexdigest()[:24]}"
    cache.write(f"{stem}.npy", array.getvalue())
    cache.write(f"{stem}.json", json.dumps(rows).encode())


def _subfolder(encoding: str) -> str:
    return f"{CACHE}/{encoding}-{cache_version()}"


@functools.lru_cache(OPEN_PARTS)
def _open(location: str, file: str) -> np.ndarray:
    folder = Folder(location)
    if folder.is_local:
        return np.load(Path(location, file), mmap_mode="r")
    copy = Path(_downloads().name, hashlib.sha256(f"{location}/{file}".encode()).hexdigest())
    if not copy.exists():
        copy.write_bytes(folder.read(file))
    return np.load(copy, mmap_mode="r")


@functools.cache
def _downloads() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(prefix="synmorph-crops-")
