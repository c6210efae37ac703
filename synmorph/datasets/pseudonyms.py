"""Names for real people and their images that can be shown outside their dataset.

A pseudonym is derived from the hash of an image and never from a name, so no list of names can undo it. It needs no
stored secret, is the same in every export and report, and stays when other people are added or removed.
"""

import hashlib
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cached_property

import pandas as pd

from synmorph.errors import SynmorphError

PERSON_COLUMNS = ("identity", "identity_b")
IMAGE_COLUMNS = ("id", "parent_a", "parent_b", "background", "image_id", "probe_id")
TRAINING_COLUMNS = (
    *("id", "sha256", "label", "kind", "role", "identity", "split", "identity_b", "method", "alpha", "alpha_texture"),
    *("parent_a", "parent_b", "background", "source", "medium", "processing", "width", "height"),
)
"""The columns of a manifest that are shared by default. No detail of a person is among them, not even gender."""


class Pseudonyms:
    """The pseudonyms of one dataset. Give the whole manifest, so that they do not depend on the rows being shown."""

    def __init__(self, manifest: pd.DataFrame) -> None:
        self._manifest = manifest

    @cached_property
    def images(self) -> dict[str, str]:
        """For each image id, a name such as `image-3fa85f6457174562`."""
        return dict(zip(self._manifest["id"], _names("image", self._manifest["sha256"], 16), strict=True))

    @cached_property
    def people(self) -> dict[str, str]:
        """For each identity, a name such as `person-9b1deb4d3b7d`, which follows from the person's first image."""
        rows = self._manifest
        firsts = pd.concat(pd.Series((rows["sha256"] + column).array, rows[column]) for column in PERSON_COLUMNS)
        firsts = firsts[firsts.index.notna() & ~firsts.index.duplicated()]
        return dict(zip(firsts.index, _names("person", firsts, 12), strict=True))

    @cached_property
    def sources(self) -> dict[str, str]:
        """For each source, which is often a folder's name, a name such as `source-1`."""
        return {name: f"source-{n}" for n, name in enumerate(self._manifest["source"].dropna().unique(), 1)}

    def apply(self, table: pd.DataFrame) -> pd.DataFrame:
        """Rename the people, images and sources in a table of rows or trials. An unknown name becomes null."""
        names = {column: self.people for column in PERSON_COLUMNS if column in table}
        names |= {column: self.images for column in IMAGE_COLUMNS if column in table}
        names |= {"source": self.sources} if "source" in table else {}
        return table.assign(**{column: table[column].map(known).astype("str") for column, known in names.items()})

    def for_sharing(self, rows: pd.DataFrame, columns: Sequence[str] = ()) -> pd.DataFrame:
        """Rows of the manifest with pseudonyms and `TRAINING_COLUMNS`, plus the true values of `columns`.

        Naming `identity` or `id` gives the true names in every column that holds a person or an image.
        """
        require_columns(rows, columns)
        related = {"identity": PERSON_COLUMNS, "id": IMAGE_COLUMNS}
        named = [name for column in columns for name in related.get(column, [column]) if name in rows]
        shared = self.apply(rows[[name for name in TRAINING_COLUMNS if name in rows]])
        for name in named:
            shared[name] = rows[name]
        return shared


def require_columns(rows: pd.DataFrame, columns: Iterable[str]) -> None:
    if absent := [name for name in columns if name not in rows]:
        raise SynmorphError(f"The manifest has no column {absent[0]!r}. It has: {', '.join(rows.columns)}.")


def _names(prefix: str, hashes: Iterable[str], digits: int) -> list[str]:
    names, seen = [], Counter[str]()
    for sha256 in hashes:
        seen[sha256] += 1  # two rows of a merged dataset may hold the same file
        names.append(f"{prefix}-{hashlib.sha256(f'{prefix} {sha256} {seen[sha256]}'.encode()).hexdigest()[:digits]}")
    return names
