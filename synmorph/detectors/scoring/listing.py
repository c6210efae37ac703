"""List what a user asks to score: every page of every photo, in folders and in tables of trials."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from synmorph.detectors.scoring.scorer import NamedPhoto
from synmorph.faces.photo import Page, Photo, pages_of, photos_in
from synmorph.io.text import printable

EVIDENCE_SUFFIX = ".evidence.png"


class Listed(NamedTuple):
    named: NamedPhoto
    path: str | None = None
    """The path as the user gave it. A photo in memory has none."""
    page: int | None = None
    """It is set only in a file of several pages."""

    @property
    def place(self) -> dict[str, Any]:
        """The keys that say which photo a result belongs to."""
        return {"path": self.path} | ({"page": self.page} if self.page else {})


def list_photos(photos: Sequence[Photo], pictures: Path | None = None) -> list[Listed]:
    """Replace folders by their files, and files by their pages. Pictures of evidence in `pictures` are left out."""
    return [page for photo in photos for file in _files(photo, pictures) for page in list_pages(file, "The image")]


def list_pages(photo: Photo, role: str) -> list[Listed]:
    """`role` names the photo in messages if it has no path."""
    named = name_photo(photo, role)
    path = named.name if isinstance(photo, str | os.PathLike) and os.fspath(photo) else None
    if isinstance(named.photo, Path | bytes):
        pages = [page for page in pages_of(named.photo) if isinstance(page, Page)]  # type: ignore[type-var]
        if pages:
            return [Listed(NamedPhoto(page, f"{named.name} (page {page.number})"), path, page.number) for page in pages]
    return [Listed(named, path)]


def name_photo(photo: Photo, role: str) -> NamedPhoto:
    """A local path is made absolute, since a worker may run in another folder."""
    if not isinstance(photo, str | os.PathLike) or not (path := os.fspath(photo)):
        return NamedPhoto(photo, role)
    return NamedPhoto(path if "://" in path else Path(path).absolute(), printable(path))


def locate(cell: str, table: Path) -> str:
    """A path in a table is relative to the table, or else to the working folder."""
    beside = str(table.parent / cell)
    return beside if cell and os.path.exists(beside) else cell  # noqa: PTH110 (Path's raises on a name too long)


def local_file(named: NamedPhoto) -> Path | None:
    file = named.photo.file if isinstance(named.photo, Page) else named.photo
    return file if isinstance(file, Path) else None


def picture_names(listed: Sequence[Listed]) -> list[str]:
    """Name a picture of evidence for each photo. Subfolders are kept, so that photos of one name do not collide."""
    files = [(file := local_file(one.named)) and Path(os.path.normpath(file)) for one in listed]
    root = os.path.commonpath([file.parent for file in files if file]) if any(files) else ""
    return [
        f"{printable(file.relative_to(root)) if file else f'image-{number}'}"
        f"{f'.page-{one.page}' if one.page else ''}{EVIDENCE_SUFFIX}"
        for number, (one, file) in enumerate(zip(listed, files, strict=True), 1)
    ]


def _files(photo: Photo, pictures: Path | None) -> Iterator[Photo]:
    if not (isinstance(photo, str | os.PathLike) and os.path.isdir(photo)):  # noqa: PTH112 (as above)
        yield photo
        return
    for file in photos_in(Path(photo)):
        if not (pictures and file.name.endswith(EVIDENCE_SUFFIX) and file.resolve().is_relative_to(pictures.resolve())):
            yield file
