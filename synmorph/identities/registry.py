"""The registry that keeps identities apart: an exact FAISS search over the embeddings admitted so far."""

from collections.abc import Mapping, Sequence

import faiss
import numpy as np
import safetensors.numpy

from synmorph.arrays import Floats
from synmorph.io.folder import Folder
from synmorph.recognition.protocol import unit

VERDICTS = ADMITTED, TOO_CLOSE, NOT_NEEDED = "admitted", "too close", "not needed"
SLACK = 1e-4
"""Kept beyond the threshold, so that it still holds when embeddings are computed again in other batches."""


class IdentityRegistry:
    """Decisions are journalled before they are returned, so a new registry on the same journal goes on from them."""

    def __init__(
        self,
        folder: Folder,
        journal: str,
        min_distance: float,
        quotas: Mapping[str, int],
        avoided: Sequence[Floats] | Floats = (),
    ) -> None:
        """`avoided` are real people's embeddings. They count as identities, and stay out of the journal."""
        self.folder = folder
        self.journal = journal
        self.max_similarity = 1 - min_distance - SLACK if min_distance else np.inf
        self.groups, self.room = list(quotas), np.array(list(quotas.values()))
        self.rounds: list[list[str]] = []
        self.index: faiss.Index | None = None
        if len(avoided):
            self._add(unit(np.asarray(avoided, np.float32)))
        while folder.exists(self._entry(len(self.rounds))):
            entry = safetensors.numpy.load(folder.read(self._entry(len(self.rounds))))
            self._record(entry["verdicts"], entry["groups"], entry["admitted"])

    def admit(self, number: int, embeddings: Floats, groups: Sequence[str]) -> list[str]:
        """Judge round `number`'s candidates in order. Asked again, it gives the same verdicts and changes nothing."""
        if number < len(self.rounds):
            return self.rounds[number]
        vectors = unit(embeddings).astype(np.float32) if len(groups) else np.empty((0, 0), np.float32)
        crowded, clashes = self._nearest(vectors) > self.max_similarity, vectors @ vectors.T > self.max_similarity
        codes, room = np.array([self.groups.index(group) for group in groups], int), self.room.tolist()
        verdicts = np.zeros(len(groups), int)
        for place, group in enumerate(codes.tolist()):
            if crowded[place]:
                verdicts[place] = VERDICTS.index(TOO_CLOSE)
            elif not room[group]:
                verdicts[place] = VERDICTS.index(NOT_NEEDED)
            else:
                room[group] -= 1
                crowded |= clashes[place]
        entry = {"verdicts": verdicts, "groups": codes, "admitted": vectors[verdicts == 0]}
        self.folder.write(self._entry(number), safetensors.numpy.save(entry))
        self._record(**entry)
        return self.rounds[number]

    def _nearest(self, vectors: Floats) -> Floats:
        """Each vector's greatest similarity to an identity."""
        if self.index is None or not len(vectors):
            return np.full(len(vectors), -np.inf)
        return self.index.search(vectors, 1)[0][:, 0]

    def _record(self, verdicts: np.ndarray, groups: np.ndarray, admitted: Floats) -> None:
        self.rounds.append([VERDICTS[verdict] for verdict in verdicts])
        self.room -= np.bincount(groups[verdicts == 0], minlength=len(self.room))
        if len(admitted):
            self._add(admitted)

    def _add(self, vectors: Floats) -> None:
        self.index = self.index or exact_index(vectors.shape[1])
        self.index.add(vectors)

    def _entry(self, number: int) -> str:
        return f"{self.journal}/{number:06d}.safetensors"


def exact_index(dimensions: int) -> faiss.Index:
    """Inner products by brute force, since an approximate index can miss a neighbour. On the GPU where there is one."""
    faiss.cvar.distance_compute_blas_threshold = 1024  # or a round is searched one by one, ten times slower
    index = faiss.IndexFlatIP(dimensions)
    return faiss.index_cpu_to_all_gpus(index, ngpu=1) if faiss.get_num_gpus() else index
