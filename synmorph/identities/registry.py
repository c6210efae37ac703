"""The registry keeps identities apart, by an exact FAISS search over the embeddings that it has admitted."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import faiss
import numpy as np

from synmorph.arrays import Floats
from synmorph.recognition.protocol import unit
from synmorph.runtime.executor import Executor

ADMITTED, TOO_CLOSE, NOT_NEEDED = "admitted", "too close", "not needed"
SLACK = 1e-4
"""Identities keep this much more than the least distance, so that it holds if their embeddings are computed again."""
NEIGHBOURS = 512
"""A candidate is steered away from this many of the identities nearest to it."""
PAGE = 4096
"""The registry is sent no more embeddings than this in one message."""


class Applicant(NamedTuple):
    """A face that asks to become an identity."""

    embedding: Floats
    gender: str
    steerable: bool = False


class Decision(NamedTuple):
    verdict: str
    neighbours: np.ndarray | None = None
    """If the face is too close and can be steered, these are the places of its nearest identities in the registry."""


class IdentityRegistry:
    """It runs in a process of its own and stores nothing. If that process is replaced, `RegistryClient` refills it."""

    def __init__(self, min_distance: float) -> None:
        self.max_similarity = 1 - min_distance - SLACK if min_distance else np.inf
        self.index: faiss.Index | None = None

    @property
    def size(self) -> int:
        return self.index.ntotal if self.index else 0

    def extend(self, start: int, embeddings: Floats) -> int:
        """Add unit embeddings if it holds exactly `start` others, and return how many it then holds."""
        if start == self.size and len(embeddings):
            self.index = self.index or exact_index(embeddings.shape[1])
            self.index.add(embeddings)
        return self.size

    def admit(self, size: int, applicants: Sequence[Applicant], room: Mapping[str, int]) -> list[Decision] | int:
        """Decide on the applicants in order, and admit no more of each gender than `room` allows.

        If it does not hold the `size` identities that the caller expects, it returns how many it holds instead.
        """
        if self.size > size:  # the call is being repeated
            self.index = None
        if self.size < size:
            return self.size
        vectors, room = _unit_rows([one.embedding for one in applicants]), dict(room)
        clashes = vectors @ vectors.T > self.max_similarity
        too_close = self._search(vectors, 1)[0][:, 0] > self.max_similarity if size else np.zeros(len(vectors), bool)
        verdicts = []
        for place, one in enumerate(applicants):
            verdicts.append(TOO_CLOSE if too_close[place] else ADMITTED if room[one.gender] else NOT_NEEDED)
            if verdicts[-1] == ADMITTED:
                room[one.gender] -= 1
                too_close |= clashes[place]
        self.extend(size, vectors[[verdict == ADMITTED for verdict in verdicts]])

        steered = [place for place, one in enumerate(applicants) if one.steerable and verdicts[place] == TOO_CLOSE]
        found = self._search(vectors[steered], NEIGHBOURS)[1].astype(np.int32) if steered else ()
        neighbours = dict(zip(steered, found, strict=True))
        return [Decision(verdict, neighbours.get(place)) for place, verdict in enumerate(verdicts)]

    def _search(self, vectors: Floats, count: int) -> tuple[Floats, np.ndarray]:
        assert self.index
        return self.index.search(vectors, min(count, self.size))


class RegistryClient:
    """The driver's side of the registry. It keeps a copy of the embeddings, in memory only."""

    def __init__(self, executor: Executor, min_distance: float, known: Sequence[Floats], expected: int) -> None:
        """The `known` faces count as identities from the start, and up to `expected` more will be admitted."""
        self._registry = executor.actor(IdentityRegistry, min_distance)
        self._embeddings: Floats = np.empty((len(known) + expected, 0), np.float32)
        self.size = 0
        self.add(known)

    def admit(self, applicants: Sequence[Applicant], room: Mapping[str, int]) -> list[Decision]:
        """Return the registry's decisions. The caller then passes the admitted embeddings to `add`."""
        if not applicants:
            return []
        while isinstance(reply := self._registry.admit(self.size, applicants, dict(room)), int):
            while reply < self.size:
                reply = self._registry.extend(reply, self._embeddings[reply : min(reply + PAGE, self.size)])
        return reply

    def add(self, embeddings: Sequence[Floats]) -> None:
        """Record new identities. If the registry did not admit them itself, it gets them when it is next asked."""
        if not len(embeddings):
            return
        if not self.size:
            self._embeddings = np.empty((len(self._embeddings), len(embeddings[0])), np.float32)
        self._embeddings[self.size : self.size + len(embeddings)] = _unit_rows(embeddings)
        self.size += len(embeddings)

    def embeddings_at(self, places: np.ndarray) -> Floats:
        return self._embeddings[places]


def exact_index(dimensions: int) -> faiss.Index:
    """Return an index that computes every inner product, since an approximate one can miss a neighbour."""
    faiss.cvar.distance_compute_blas_threshold = 1024  # or a round is searched one by one, ten times slower
    return faiss.IndexFlatIP(dimensions)


def _unit_rows(embeddings: Sequence[Floats]) -> Floats:
    return unit(np.array(embeddings, np.float32))
