"""Read the user's own files: their pages, hashes and marks, and their pixels as a dataset stores them."""

import hashlib
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from synmorph.arrays import Image
from synmorph.datasets.importing.sources import ORIGINAL, ORIGINAL_SHA256, Source, relative_name
from synmorph.datasets.info import DatasetInfo
from synmorph.datasets.manifest import ManifestRow
from synmorph.errors import FailureToAcquire, SynmorphError
from synmorph.faces.alignment import similarity_transform, warp_crop
from synmorph.faces.locator import FaceLocator
from synmorph.faces.photo import Page, Size, pages_of, photos_in, read_photo, upright_size
from synmorph.io.folder import Folder
from synmorph.io.png import marked_source_type
from synmorph.runtime.progress import progress
from synmorph.runtime.threads import map_in_threads, per_thread

HEAD_BYTES = 1 << 17  # where a file's XMP is looked for
ALIGNED = "aligned"
"""The `processing` of a copy that was aligned by the eyes."""

_locator = per_thread(FaceLocator)


def examine(root: Path, sources: Sequence[Source]) -> list[Source]:
    """Give a source for each page of each file, with its name, hash and synthetic mark."""

    def pages(source: Source) -> list[Source]:
        name, content = relative_name(root, source.file), _file_hash(source.file)
        source = replace(source, name=name, content=content, mark=marked_source_type(file_head(source.file)))
        numbers = [page.number for page in pages_of(source.file) if isinstance(page, Page)]
        return [
            replace(source, page=n, name=f"{name} (page {n})", content=_page_hash(content, n), extra=dict(source.extra))
            for n in numbers
        ] or [source]

    examined = []
    with progress("Reading", len(sources)) as advance:
        for found in map_in_threads(pages, sources):
            examined += found
            advance(1)
    return examined


def file_head(file: Path) -> bytes:
    with suppress(OSError, ValueError), file.open("rb") as stream:
        return stream.read(HEAD_BYTES)
    return b""


def read_original(photo: Path | Page, size: Size | None) -> Image:
    """Read a photo, and align it by the eyes if a `size` is given, since a set's classes are often framed apart."""
    image = read_photo(photo)
    if not size:
        return image
    width, height = size
    eyes = np.array([width / 2, 0.45 * height]) + np.array([[-0.125, 0], [0.125, 0]]) * min(width, height)
    return warp_crop(image, similarity_transform(_locator().find(image).eyes, eyes), size, cv2.BORDER_REPLICATE)


def read_as_stored(photo: Path | Page, row: ManifestRow) -> Image:
    return read_original(photo, (row.width, row.height) if row.processing == ALIGNED else None)


def sizes_of(sources: Iterable[Source]) -> Iterator[tuple[str | None, Size]]:
    """Give the morphing tool and the size of each photo that can be opened."""
    for source in sources:
        with suppress(FailureToAcquire):
            yield source.method, upright_size(source.photo)


def common_size(sizes: Iterable[tuple[str | None, Size]]) -> Size | None:
    """Return None if size says nothing of the label, or else the usual size of the smallest type of image."""
    by_type = defaultdict[str | None, Counter[Size]](Counter)
    for method, size in sizes:
        by_type[method][size] += 1
    if len(by_type) < 2 or len(set().union(*by_type.values())) < 2:
        return None
    return min((counted.most_common(1)[0][0] for counted in by_type.values()), key=np.prod)


def imported_folders(info: DatasetInfo) -> list[Path]:
    """Return the folders from which photos were imported, the latest first."""
    own = [Path(step.get("photos")) for step in reversed(info.steps) if step.action == "import" and step.get("photos")]
    return list(dict.fromkeys([*own, *(root for member in info.members for root in imported_folders(member))]))


class Originals:
    """Finds the original of a row in the folders that a dataset was imported from."""

    def __init__(self, roots: Sequence[Path]) -> None:
        self.roots = roots
        self._by_name: dict[Path, dict[str, list[Path]]] = {}

    def find(self, row: ManifestRow) -> Iterator[tuple[Path | Page, bool]]:
        """Give each photo that lies at the row's `original`, and whether it has the hash that the row records."""
        name, number = row.extra.get(ORIGINAL) or "", None
        if paged := re.fullmatch(r"(.*) \(page (\d+)\)", name, re.DOTALL):
            name, number = paged[1], int(paged[2])
        for root in self.roots:
            for file in [root / name] if _file_exists(root / name) else self._listed(root).get(name, []):
                content = _page_hash(_file_hash(file), number)
                yield (
                    Page(file, number) if number else file,
                    bool(content) and content == row.extra.get(ORIGINAL_SHA256),
                )

    def _listed(self, root: Path) -> dict[str, list[Path]]:
        """The manifest has one spelling of a name, and the disk may have another."""
        if root not in self._by_name:
            self._by_name[root] = defaultdict(list)
            with suppress(SynmorphError):
                for file in photos_in(root):
                    self._by_name[root][relative_name(root, file)].append(file)
        return self._by_name[root]


def reimport(folder: Folder, info: DatasetInfo, rows: Iterable[ManifestRow]) -> Iterator[Image | str]:
    """Give each imported row's image again from its original, or the reason why it cannot be had."""
    originals = Originals(imported_folders(info))
    advice = f"Run `synmorph import PHOTOS {folder}` to say where the photos are now"
    for row in rows:
        problem = f"its original, {row.extra.get(ORIGINAL)}, is in no folder that was imported. {advice}"
        for photo, unchanged in originals.find(row):
            try:
                image = read_as_stored(photo, row)
            except FailureToAcquire as failure:
                problem = f"its original, {photo}, cannot be used: {failure}"
                continue
            if unchanged or hashlib.sha256(info.encoder(image)).hexdigest() == row.sha256:
                yield image
                break
            problem = f"its original, {photo}, no longer holds the same picture"
        else:
            yield problem


def _file_exists(file: Path) -> bool:
    with suppress(OSError):
        return file.is_file()
    return False


def _file_hash(file: Path) -> str | None:
    with suppress(OSError, ValueError), file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()
    return None


def _page_hash(content: str | None, number: int | None) -> str | None:
    return hashlib.sha256(f"{content} {number}".encode()).hexdigest() if content and number else content
