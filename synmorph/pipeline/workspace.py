"""What the stages of one build share."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field

import pyarrow.compute as pc

from synmorph.datasets.contents import Contents
from synmorph.datasets.info import DatasetInfo
from synmorph.datasets.manifest import ManifestRow, is_among, to_rows
from synmorph.datasets.pair_table import PairTable
from synmorph.identities.subject import Subject
from synmorph.io.folder import Folder
from synmorph.runtime.executor import Executor


@dataclass
class Workspace:
    folder: Folder
    info: DatasetInfo
    contents: Contents
    executor: Executor
    prepare: Callable[[], Callable[[], None]]
    """It is called before the first task. It starts the models' checks, and returns a function that awaits them."""
    published_count: int | None = None
    """The `identities.count` of the last build that finished."""
    cohorts: list[list[Subject]] = field(default_factory=list)
    """The people, grouped as they joined. The first stage fills this in."""
    pairs: PairTable | None = None
    begun: bool = False
    await_checks: Callable[[], None] = lambda: None

    def begin(self) -> None:
        """A stage calls this when it finds work to do, so that a build with none changes nothing."""
        if not self.begun:
            self.await_checks, self.begun = self.prepare(), True

    @property
    def subjects(self) -> list[Subject]:
        return [subject for cohort in self.cohorts for subject in cohort]

    def rows(self, ids: Iterable[str | None]) -> dict[str, ManifestRow]:
        """Return the rows of those of these images that the dataset holds."""
        return {row.id: row for row in to_rows(self.contents.select(is_among("id", ids)))}

    def ifgs_ids(self, identities: Sequence[str | None]) -> dict[str | None, list[str]]:
        """Return the ids of these people's IFGS images."""
        where = (pc.field("kind") == "ifgs") & is_among("identity", identities)
        found = defaultdict[str | None, list[str]](list)
        for row in self.contents.select(where, ["id", "kind", "identity"]).to_pylist():
            found[row["identity"]].append(row["id"])
        return {identity: sorted(ids, key=lambda key: (len(key), key)) for identity, ids in found.items()}
