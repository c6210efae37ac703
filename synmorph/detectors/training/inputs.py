"""The cache of detectors' inputs, which are computed once and kept as arrays that training maps into memory.

A part is `cache/<name>-<version>/<hash>.npy`, with a row for each trial, and then `<hash>.json`, which maps the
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
from synmorph.errors import FailureToAcquire, SynmorphError
from synmorph.faces.face import Face, FaceImage
from synmorph.io.files import write_file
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


def read_places(cache: Folder, name: str) -> dict[str, Place]:
    """Return each cached trial's place, by its key. A part that is incomplete counts as never made."""
    files, places = set(cache.list(subfolder := _subfolder(name))), dict[str, Place]()
    for stem in sorted(file.removesuffix(".json") for file in files if file.endswith(".json")):
        with suppress(ValueError):
            rows = json.loads(cache.read(f"{subfolder}/{stem}.json")) if f"{stem}.npy" in files else {}
            places |= {key: Place(cache.location, f"{subfolder}/{stem}.npy", row) for key, row in rows.items()}
    return places


def write_part(detector: Detector, dataset: Folder, cache: Folder, trials: Mapping[str, Sequence[Located]]) -> None:
    """Encode some trials and cache them. `trials` maps keys to an image, followed by its probe if it has one."""
    prepared, rows = [], {}
    for key, (image, *probe) in trials.items():
        rows[key] = -1
        with suppress(FailureToAcquire):
            prepared.append(detector.prepare(image.read(dataset), probe[0].read(dataset) if probe else None))
            rows[key] = len(prepared) - 1
    np.save(array := io.BytesIO(), detector.encode(prepared) if prepared else np.empty(0))
    stem = f"{_subfolder(detector.cache_name)}/{hashlib.sha256(json.dumps(rows).encode()).hexdigest()[:24]}"
    cache.write(f"{stem}.npy", array.getvalue())
    cache.write(f"{stem}.json", json.dumps(rows).encode())


def _subfolder(name: str) -> str:
    return f"{CACHE}/{name}-{cache_version()}"


@functools.lru_cache(OPEN_PARTS)
def _open(location: str, file: str) -> np.ndarray:
    """Map a part into memory. One on object storage is downloaded first."""
    folder, path = Folder(location), Path(location, file)
    if not folder.is_local:
        path = Path(_downloads().name, hashlib.sha256(f"{location}/{file}".encode()).hexdigest())
        if not path.exists():
            write_file(path, folder.read(file))  # it appears whole, since a loader's threads may ask at once
    try:
        return np.load(path, mmap_mode="r")
    except (ValueError, EOFError) as error:
        raise SynmorphError(f"{folder}/{file} is damaged. Delete {folder / CACHE}, and it is made again.") from error


@functools.cache
def _downloads() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(prefix="synmorph-crops-")
