"""A file to import, and what is known about it."""

import os
import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from synmorph.datasets.manifest import COLUMNS, SPLITS
from synmorph.io import tables

_GENDERS = {"f": "female", "w": "female", "woman": "female", "m": "male", "man": "male"}
_SPLITS = {"training": "train", "val": "dev", "validation": "dev", "development": "dev", "testing": "test"}


@dataclass
class Source:
    """Identities are as the user wrote them, with no prefix yet."""

    file: Path
    identity: str | None
    method: str | None = None
    """None for a bona fide photo."""
    identity_b: str | None = None
    parent_a: Path | None = None
    parent_b: Path | None = None
    role: str | None = None
    split: str | None = None
    gender: str | None = None
    capture: str | None = None
    medium: str = "digital"
    extra: dict[str, str | None] = field(default_factory=dict)


def clean_name(name: str | Path) -> str:
    """One spelling for a name, whichever system wrote it."""
    return unicodedata.normalize("NFC", os.fsencode(name).decode(errors="replace")).strip()


class NameIndex:
    """Finds a person by a name from a table, where a spreadsheet may have dropped leading zeros or changed case."""

    def __init__(self, names: Iterable[str]) -> None:
        self.names = set(names)
        self.loosely: dict[str, str | None] = {}
        for name in self.names:
            self.loosely[self._key(name)] = None if self._key(name) in self.loosely else name

    def find(self, name: str) -> str | None:
        name = clean_name(name)
        return name if name in self.names else self.loosely.get(self._key(name))

    @staticmethod
    def _key(name: str) -> str:
        return re.sub(r"^0+(?=\d+$)", "", name.casefold())


def text_or_none(table: pd.DataFrame) -> list[dict[str, str | None]]:
    """A user's table as records, with genders and splits in our spelling."""
    table = table.copy()
    if "gender" in table:
        table["gender"] = table["gender"].str.lower().replace(_GENDERS).mask(tables.missing(table["gender"]), "")
    if "split" in table:
        table["split"] = table["split"].str.lower().replace(_SPLITS)
        tables.refuse(table, "split", ~table["split"].isin([*SPLITS, ""]), "is not train, dev or test.")
    return [{str(name): cell or None for name, cell in record.items()} for record in table.to_dict("records")]


def extras(record: dict[str, str | None]) -> dict[str, str | None]:
    """The columns that the user brought, renamed where the manifest has one of that name."""
    return {
        f"user_{name}" if name in (*COLUMNS, "type", "original", "extra") else name: cell
        for name, cell in record.items()
    }
