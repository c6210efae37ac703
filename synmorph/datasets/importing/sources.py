"""The photos that an import is given, and what is known about them."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from synmorph.datasets.manifest import ManifestRow
from synmorph.faces.photo import Page
from synmorph.io.png import SourceType
from synmorph.io.text import printable

ORIGINAL, ORIGINAL_SHA256 = "original", "original_sha256"
"""The manifest's columns for an imported photo's path under the imported folder, and for the hash of that file."""


@dataclass(eq=False)
class Source:
    """One photo to import. Its identities are as the user wrote them, with no prefix yet."""

    file: Path
    identity: str | None
    method: str | None = None
    """The morphing tool, or None for a bona fide photo."""
    identity_b: str | None = None
    parent_a: Path | None = None
    parent_b: Path | None = None
    role: str | None = None
    split: str | None = None
    gender: str | None = None
    capture: str | None = None
    medium: str = "digital"
    extra: dict[str, str | None] = field(default_factory=dict)

    page: int | None = None
    name: str = ""
    """Its `original` in the manifest. This and the next two are filled in when the file is examined."""
    content: str | None = None
    """Its `original_sha256`, or None if the file cannot be opened."""
    mark: SourceType | None = None

    id: str = ""
    stored: ManifestRow | None = None
    """Its row, if the dataset already holds it."""

    @property
    def photo(self) -> Path | Page:
        return Page(self.file, self.page) if self.page else self.file

    @property
    def label(self) -> str:
        return "morph" if self.method else "bonafide"

    @property
    def people(self) -> list[str]:
        return [name for name in (self.identity, self.identity_b) if name]


@dataclass
class Listing:
    """What a folder offers for import."""

    layout: str
    sources: list[Source]
    prefix: str
    """The prefix that its identities get unless the user or the dataset gives another."""
    left_out: dict[Path, str] = field(default_factory=dict)
    """The files that the layout has no place for, each with the reason."""
    is_smdd: bool = False
    """Whether it is the published SMDD, whose faces are generated but not marked so, and which has no dev split."""


def clean_name(name: str | Path) -> str:
    """Give a name one spelling, whichever system wrote it. Bytes that are not UTF-8 stay distinct."""
    return unicodedata.normalize("NFC", printable(name)).strip()


def relative_name(root: Path, file: Path) -> str:
    return clean_name(file.relative_to(root) if file.is_relative_to(root) else file)


def name_key(name: str) -> str:
    """Return what is left of a name when a spreadsheet may have changed its case, its zeros or its encoding."""
    name = re.sub(r"\\x([89a-f][0-9a-f])", lambda byte: chr(int(byte[1], 16)), name)
    return re.sub(r"^0*(\d+)(\.0)?$", r"\1", " ".join(name.casefold().split()))


class NameIndex:
    """Finds a person by a name from a table, if need be through `name_key`."""

    def __init__(self, names: Iterable[str]) -> None:
        self.names = set(names)
        self._by_key: dict[str, str | None] = {}
        for name in self.names:
            key = name_key(name)
            self._by_key[key] = None if key in self._by_key else name

    def find(self, name: str) -> str | None:
        """Return None if nobody has the name, or if it could mean several people."""
        name = clean_name(name)
        return name if name in self.names else self._by_key.get(name_key(name))
