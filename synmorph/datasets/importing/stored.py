"""Compare the photos that an import is given with those that the dataset already holds."""

import hashlib
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
import pyarrow.compute as pc

from synmorph.datasets.contents import Contents
from synmorph.datasets.dataset import read_image
from synmorph.datasets.importing.originals import Originals, imported_folders, read_as_stored
from synmorph.datasets.importing.sources import ORIGINAL, ORIGINAL_SHA256, Listing, NameIndex, Source, name_key
from synmorph.datasets.info import INFO, DatasetInfo
from synmorph.datasets.manifest import ManifestRow, to_rows
from synmorph.errors import FailureToAcquire, SynmorphError
from synmorph.io.folder import Folder
from synmorph.runtime.progress import say
from synmorph.runtime.seeds import derive_seed

SAME_PICTURE = 1.0
"""The mean difference in levels up to which two alignments show the same picture, as they may on two processors."""


def stratum(gender: str | None, is_anonymous_morph: bool) -> str | None:
    """Name the class of people within which splits are drawn."""
    return "morph" if is_anonymous_morph else gender


class StoredPhotos:
    """The imported images of a dataset, including those of an import that was interrupted."""

    def __init__(self, folder: Folder) -> None:
        self.folder = folder
        self.info = DatasetInfo.read(folder) if folder.exists(INFO) else None
        if self.info and (self.info.members or not self.info.imported):
            holds = "merged datasets" if self.info.members else "generated people"
            raise SynmorphError(f"{folder} holds {holds}. Import into a new folder, then `synmorph merge`.")
        self._contents = Contents(folder) if self.info else None
        self.rows: list[ManifestRow] = []
        self.unpublished: set[str] = set()
        self.shards: set[str] = set()
        if contents := self._contents:
            if ORIGINAL in contents.schema.names:
                self.rows = to_rows(contents.select(pc.field(ORIGINAL).is_valid() & (pc.field("kind") != "control")))
            self.unpublished = {key for _, ids in contents.unpublished.values() for key in ids}
            self.shards = set(contents.inputs)

    @property
    def published(self) -> list[ManifestRow]:
        return [row for row in self.rows if row.id not in self.unpublished]

    def people(self, prefix: str) -> dict[str, str | None]:
        """Give the people of one source, without their prefix, and each one's gender."""
        genders: dict[str, str | None] = {}
        for row in self.rows:
            for name in _people_in(row, prefix):
                genders[name] = genders.get(name) or row.gender
        return genders

    def splits(self, groups: Mapping[Source, list[str]], prefix: str, published: bool) -> dict[str, str]:
        """Give the splits of the people in the published rows, or in the others. `groups` has the unnamed people."""
        rows = [(row, _people_in(row, prefix)) for row in self.rows]
        rows += [(source.stored, people) for source, people in groups.items() if source.stored]
        return {
            person: row.split
            for row, people in rows
            for person in people
            if row.split and (row.id not in self.unpublished) == published
        }

    def counts(self) -> dict[str | None, Counter[str]]:
        """Count the published people of each `stratum` in each split."""
        people = {row.identity or row.id: row for row in reversed(self.published)}
        counts = defaultdict[str | None, Counter[str]](Counter)
        for row in people.values():
            counts[stratum(row.gender, row.kind == "morph" and not row.identity)][str(row.split)] += 1
        return counts

    def prefix_for(self, root: Path, listing: Listing) -> str:
        """Choose the prefix when the user gave none: the one that these photos had before, or the layout's."""
        for step in reversed(self.info.steps if self.info else ()):
            if step.action == "import" and step.get("photos") == str(root):
                return step.get("source")
        given = {(source.name, source.content) for source in listing.sources if source.content}
        for row in self.rows:
            if (row.extra[ORIGINAL], row.extra.get(ORIGINAL_SHA256)) in given:
                return row.source
        others = {row.source for row in self.rows}
        for other in sorted(others) if listing.prefix not in others else ():
            index = NameIndex(self.people(other))
            if name := next((name for source in listing.sources for name in source.people if index.find(name)), None):
                raise SynmorphError(
                    f"{self.folder} already has a person {name}, from {other}. Give --source {other} if {root} shows "
                    f"the same people under the same names, or --source {listing.prefix} if they are others."
                )
        return listing.prefix

    def without_removed(self, sources: Sequence[Source], prefix: str) -> list[Source]:
        """Leave out the people and photos that were removed, and the morphs of those photos."""
        if not (info := self.info) or not info.removed:
            return list(sources)
        present = self.people(prefix)
        names = {name for source in sources for name in source.people} - present.keys()
        people = {name for name in names if info.is_removed(*(f"{prefix}-{one}" for one in _spellings(name)))}
        gone = {
            source
            for source in sources
            if people.intersection(source.people) or info.is_removed(source.content or image_id(prefix, source.name))
        }
        files = {source.file for source in gone}
        kept = [source for source in sources if source not in gone and not files & {source.parent_a, source.parent_b}]
        if len(kept) < len(sources):
            say(f"{len(sources) - len(kept):,} photos were removed from the dataset, and stay out.")
        return kept

    def match(self, root: Path, sources: Sequence[Source], prefix: str) -> list[Source]:
        """Give each source its id, and its row if it is stored. Those whose rows the user dropped are left out."""
        by_name = defaultdict[str | None, list[ManifestRow]](list)
        for row in self.rows:
            by_name[row.extra[ORIGINAL] if row.source == prefix else None].append(row)
        for source in sources:
            source.stored = self._row_of(source, by_name[source.name])
        claimed = {source.stored.id for source in sources if source.stored}
        self._refuse_replaced(root, [(s, row) for s in sources for row in by_name[s.name] if not s.stored], claimed)
        self._refuse_relabelled(sources, prefix, claimed)

        taken = {row.id for row in self.rows}
        for source in sources:
            source.id = source.stored.id if source.stored else image_id(prefix, source.name)
            if not source.stored and (source.id in taken or (self.info and self.info.is_removed(source.id))):
                source.id = image_id(prefix, source.name, f"{source.content} {source.id in taken}")
            taken.add(source.id)
        new = {source.id for source in sources if not source.stored}
        dropped = (
            {key for _, ids in self._contents.ledger.holding(new) for key in ids} & new if self._contents else set()
        )
        if dropped:
            say(f"{len(dropped):,} photos were dropped from the manifest, and stay out.")
        return [source for source in sources if source.id not in dropped]

    def _row_of(self, source: Source, rows: Sequence[ManifestRow]) -> ManifestRow | None:
        """Of the rows that came from a source's path, find the one that shows its picture."""
        for row in rows:
            if source.content in (None, row.extra.get(ORIGINAL_SHA256)):
                return row
        for row in rows:  # only the file's metadata may have changed, and format 1 recorded no hash of it
            with suppress(FailureToAcquire):
                image = read_as_stored(source.photo, row)
                if self.info and hashlib.sha256(self.info.encoder(image)).hexdigest() == row.sha256:
                    return row
                if not row.extra.get(ORIGINAL_SHA256):
                    copy = read_image(self.folder, row.path)
                    if copy.shape == image.shape and np.abs(copy.astype(np.int16) - image).mean() <= SAME_PICTURE:
                        return row
        return None

    def _refuse_replaced(self, root: Path, pairs: Sequence[tuple[Source, ManifestRow]], claimed: set[str]) -> None:
        """Refuse a new picture at a stored photo's path, unless that photo came from another folder, and is there."""
        elsewhere = Originals([other for other in imported_folders(self.info) if other != root] if self.info else [])
        replaced = [
            (source, row)
            for source, row in pairs
            if row.id not in claimed and not any(unchanged for _, unchanged in elsewhere.find(row))
        ]
        if replaced:
            names = ", ".join(source.name for source, _ in replaced[:10]) + ", and others" * (len(replaced) > 10)
            options = " ".join(f"--image {row.id}" for _, row in replaced[:10])
            raise SynmorphError(
                f"In {root}, another picture has replaced what was imported from {names}. A finished image never "
                f"changes. To take the new in its place, run `synmorph remove {self.folder} {options}` and import "
                "again. To keep both, rename the file."
            )

    def _refuse_relabelled(self, sources: Sequence[Source], prefix: str, claimed: set[str]) -> None:
        """Refuse a stored photo that is now given another label or person, at its old path or at a new one."""
        moved = {row.extra.get(ORIGINAL_SHA256): row for row in self.rows if row.id not in claimed}
        for source in sources:
            row = source.stored or (moved.get(source.content) if source.content else None)
            if not row:
                continue
            identity = source.identity and f"{prefix}-{source.identity}"
            is_another = identity and row.identity and identity not in (row.identity, row.identity_b)
            if source.label != row.label or (is_another and not source.stored):
                raise SynmorphError(
                    f"{source.file} is now given as {source.label} of {identity or 'nobody'}, but the dataset holds it "
                    f"as {row.label} of {row.identity or 'nobody'}. Correct that, or import into a new folder."
                )


def image_id(prefix: str, name: str, salt: str = "") -> str:
    """Make an id that is safe as a file name anywhere, and the same at every import."""
    name = f"{prefix}-{name}"
    readable = re.sub(r"[^A-Za-z0-9]+", "-", name.rpartition(".")[0] or name)[-48:].strip("-")
    return f"{readable or 'photo'}-{derive_seed(name + salt):016x}"[:-6]


def _people_in(row: ManifestRow, prefix: str) -> list[str]:
    names = (row.identity, row.identity_b) if row.source == prefix else ()
    return [name.removeprefix(f"{prefix}-") for name in names if name]


def _spellings(name: str) -> Iterator[str]:
    """Give the ways in which a removed person may have been spelled. Only a hash of the true one is kept."""
    key = name_key(name)
    yield from (name, key, key.title(), key.upper())
    yield from (key.zfill(width) for width in range(len(key) + 1, 11) if key.isdigit())
