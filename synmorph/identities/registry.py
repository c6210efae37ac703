"""The registry that keeps identities apart: an exact FAISS search over the embeddings admitted so far."""

from collections import Counter
from collections.abc import Mapping, Sequence

import faiss
import numpy as np
import pyarrow as pa

from synmorph.arrays import Floats
from synmorph.folder import Folder
from synmorph.recognition.protocol import unit

ADMITTED, TOO_CLOSE, NOT_NEEDED = "admitted", "too close", "not needed"
SLACK = 1e-4
"""Kept beyond the threshold, so that it still holds when embeddings are computed again in other batches."""


class IdentityRegistry:
    """Decisions are journalled before they are returned, so a new registry on the same journal goes on from them."""

    def __init__(self, folder: Folder, journal: str, min_distance: float, quotas: Mapping[str, int]) -> None:
        self.folder = folder
        self.journal = journal
        self.max_similarity = 1 - min_distance - SLACK if min_distance else np.inf
        self.room = Counter(quotas)
        self.rounds: list[list[str]] = []
        self.index: faiss.Index | None = None
        while folder.exists(self._entry(len(self.rounds))):
            entry = folder.read_table(self._entry(len(self.rounds))).to_pydict()
            admitted = [vector for vector in entry["embedding"] if vector]
            self._record(entry["verdict"], entry["group"], np.array(admitted, np.float32))

    def admit(self, number: int, embeddings: Floats, groups: Sequence[str]) -> list[str]:
        """Judge round `number`'s candidates in order. Asked again, it gives the same verdicts and changes nothing."""
        if number < len(self.rounds):
            return self.rounds[number]
        vectors = unit(embeddings).astype(np.float32) if len(groups) else np.empty((0, 0), np.float32)
        nearest = self._nearest(vectors)
        room, verdicts = self.room.copy(), []
        for vector, group, place in zip(vectors, groups, range(len(groups)), strict=True):
            if nearest[place] > self.max_similarity:
                verdicts.append(TOO_CLOSE)
            elif room[group] == 0:
                verdicts.append(NOT_NEEDED)
            else:
                verdicts.append(ADMITTED)
                room[group] -= 1
                nearest[place:] = np.maximum(nearest[place:], vectors[place:] @ vector)

        kept = np.array(verdicts, str) == ADMITTED
        stored = pa.array([v if keep else None for v, keep in zip(vectors, kept, strict=True)], pa.list_(pa.float32()))
        entry = pa.table({"verdict": verdicts, "group": list(groups), "embedding": stored})
        self.folder.write_table(self._entry(number), entry)
        self._record(verdicts, groups, vectors[kept])
        return verdicts

    def _nearest(self, vectors: Floats) -> Floats:
        """Each vector's greatest similarity to an identity."""
        if self.index is None or not len(vectors):
            return np.full(len(vectors), -np.inf)
        return self.index.search(vectors, 1)[0][:, 0]

    def _record(self, verdicts: list[str], groups: Sequence[str], admitted: Floats) -> None:
        self.rounds.append(verdicts)
        self.room.subtract(group for group, verdict in zip(groups, verdicts, strict=True) if verdict == ADMITTED)
        if len(admitted):
            self.index = self.index or exact_index(admitted.shape[1])
            self.index.add(admitted)

    def _entry(self, number: int) -> str:
        return f"{self.journal}/{number:06d}.parquet"


def exact_index(dimensions: int) -> faiss.Index:
    """Inner products by brute force, since an approximate index can miss a neighbour. On the GPU where there is one."""
    index = faiss.IndexFlatIP(dimensions)
    return faiss.index_cpu_to_all_gpus(index, ngpu=1) if faiss.get_num_gpus() else index
