"""Keep features in a dataset's side tables, keyed by the image's content and by the version of what computed them.

A build writes parts that are named after their shard. The parts written here are `cache-<version>-<random>.parquet`.
"""

import uuid
from collections.abc import Collection, Mapping
from contextlib import suppress

import pyarrow as pa
import pyarrow.compute as pc

from synmorph.arrays import Floats
from synmorph.datasets.side_tables import list_files, write_vectors
from synmorph.errors import SynmorphError
from synmorph.faces import locator
from synmorph.io.folder import Folder
from synmorph.version import VERSION
from synmorph.weights import store

PREFIX = "cache-"


def cache_version() -> str:
    """Return a hash of this release and of the models that find faces, on which every feature depends.

    The model that gives a feature is not part of it, because its hash is in the name of the feature's table.
    """
    return store.joint_fingerprint(VERSION, *map(store.fingerprint, locator.MODELS))[:12]


class FeatureCache:
    """One side table, such as `landmarks`. An empty vector in it records a failure to acquire."""

    def __init__(self, folder: Folder, table: str) -> None:
        self.folder, self.table = folder, table
        self._current = f"{PREFIX}{cache_version()}-"
        self._useless: list[str] = []

    def read(self, hashes: Collection[str]) -> dict[str, Floats]:
        """Return the vectors that the table holds for the images with these SHA-256 hashes, by hash."""
        wanted, vectors = pa.array(hashes, pa.string()), dict[str, Floats]()
        for name in list_files(self.folder, self.table):
            if part := self._read_part(name):
                part = part.filter(pc.is_in(part["sha256"].cast(pa.string()), wanted))
                vectors.update(zip(part["sha256"].to_pylist(), part["vector"].to_numpy(), strict=True))
        return vectors

    def write(self, vectors: Mapping[tuple[str, str], Floats]) -> None:
        """Add vectors, by image id and hash, and delete the cached parts that `read` could not use."""
        by_id, name = {key: vector for (key, _), vector in vectors.items()}, self._current + uuid.uuid4().hex
        with suppress(SynmorphError, OSError):  # a dataset that is shared read-only is still measured
            write_vectors(self.folder, self.table, name, by_id, dict(vectors.keys()))
            while self._useless:
                self.folder.delete(f"{self.table}/{self._useless.pop()}.parquet")

    def _read_part(self, name: str) -> pa.Table | None:
        """Return a part's `sha256` and `vector`, or None if it is outdated or damaged, so that it is computed again."""
        if name.startswith(self._current) or not name.startswith(PREFIX):
            with suppress(SynmorphError, KeyError):
                part = self.folder.read_parquet(f"{self.table}/{name}.parquet")
                if "sha256" not in part.column_names:  # in format 1, only the shard's own rows have the hashes
                    rows = self.folder.read_parquet(f"parts/{name}.parquet")
                    part = part.append_column("sha256", rows["sha256"].take(pc.index_in(part["id"], rows["id"])))
                return part.select(["sha256", "vector"])
        if name.startswith(PREFIX):
            self._useless.append(name)
        return None
