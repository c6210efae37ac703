"""`pairs.parquet`, which fixes who is morphed with whom, so that every method and every later build agree.

People who join a dataset together form a cohort, and its pairs are chosen once. A row with only one person stands for
someone who has no partner, or whose partner was removed.
"""

import json
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from synmorph.errors import SynmorphError
from synmorph.io.folder import Folder

PAIRS = "pairs.parquet"
_SIDES = (("identity", "parent_a"), ("identity_b", "parent_b"))
_SCHEMA = pa.schema([*((name, pa.string()) for side in _SIDES for name in side), ("cohort", pa.int32())])

Parent = tuple[str, str]
"""An identity, and the id of the image of it that is morphed."""


@dataclass
class PairTable:
    settings: str
    """A hash of the settings by which the pairs were chosen."""
    rows: pa.Table
    cohorts: list[tuple[int, int]]
    """How many people and how many pairs each cohort had when it was paired."""

    @classmethod
    def empty(cls, settings: str) -> "PairTable":
        return cls(settings, _SCHEMA.empty_table(), [])

    @classmethod
    def read(cls, folder: Folder) -> "PairTable | None":
        """Return None if there is none that can be read. The pairs are then chosen again."""
        try:
            rows = folder.read_parquet(PAIRS)
            notes = json.loads(rows.schema.metadata[b"pairs"])
        except (SynmorphError, KeyError, TypeError):
            return None
        return cls(notes["settings"], rows.replace_schema_metadata(), [tuple(sizes) for sizes in notes["cohorts"]])

    def write(self, folder: Folder) -> None:
        notes = json.dumps({"settings": self.settings, "cohorts": self.cohorts})
        folder.write_parquet(PAIRS, self.rows.replace_schema_metadata({"pairs": notes}))

    def people(self) -> set[str]:
        return {name for identity, _ in _SIDES for name in self.rows[identity].drop_null().unique().to_pylist()}

    def parents(self, cohort: int) -> list[tuple[str | None, str | None]]:
        """Return the ids of the parent images of each of a cohort's pairs."""
        rows = self.rows.filter(pc.field("cohort") == cohort).slice(0, self.cohorts[cohort][1])
        return list(zip(rows["parent_a"].to_pylist(), rows["parent_b"].to_pylist(), strict=True))

    def add_cohort(self, people: Collection[str], pairs: Sequence[tuple[Parent, Parent]]) -> None:
        alone = sorted(set(people) - {identity for pair in pairs for identity, _ in pair})
        records = [*((*a, *b) for a, b in pairs), *((identity, None, None, None) for identity in alone)]
        columns = [*(list(column) for column in zip(*records, strict=True)), [len(self.cohorts)] * len(records)]
        self.rows = pa.concat_tables([self.rows, pa.table(columns, schema=_SCHEMA)])
        self.cohorts.append((len(people), len(pairs)))

    def forget(self, identities: Iterable[str], images: Iterable[str]) -> None:
        """Blank these people and images. Every row keeps its place, since shards are named by place."""
        people, ids = pa.array(identities, pa.string()), pa.array(images, pa.string())
        for identity, parent in _SIDES:
            gone = pc.is_in(self.rows[identity], people)
            for name, blank in ((parent, pc.or_(gone, pc.is_in(self.rows[parent], ids))), (identity, gone)):
                cells = pc.if_else(blank, pa.scalar(None, pa.string()), self.rows[name])
                self.rows = self.rows.set_column(_SCHEMA.get_field_index(name), name, cells)
