"""The journal records each judged round of candidates, so that an interrupted build goes on from the last one."""

import itertools
import json
import re
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, Self

import numpy as np
import pyarrow as pa

from synmorph.datasets.manifest import ManifestRow
from synmorph.datasets.shard import PARTS, finished_shards
from synmorph.errors import SynmorphError
from synmorph.identities.attempts import Outcome
from synmorph.identities.base import Candidate
from synmorph.io.folder import Folder

CANDIDATES = "candidates/"
"""The subfolder that holds the journal, until the cohort is chosen. `finished_shards` lists its files."""

_NAME = re.compile(r"rounds-(?P<key>\w+)-(?P<first>\d+)-(?P<admitted>\d+)")
_SCHEMA = pa.schema({"outcome": pa.string(), "vectors": pa.list_(pa.binary()), "neighbours": pa.binary()})


class Journal:
    """A context manager. A thread writes the rounds in order, several to a file if the storage is slow."""

    def __init__(self, folder: Folder, key: str) -> None:
        """`key` stands for all that decides the rounds. Files that were written under another key are deleted."""
        self._folder, self._key, self._rounds = folder, key, 0
        self._waiting = deque[tuple[Sequence[Outcome], int]]()
        self._writer, self._writes = ThreadPoolExecutor(1), deque[Future[None]]()
        self._failed = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        self._writer.shutdown()
        if not error_type:
            self._raise_failure()

    def replay(self) -> Iterator[list[Outcome]]:
        """Yield each recorded round's outcomes, up to the first file that is missing or damaged, and drop the rest."""
        unusable = []
        for name in finished_shards(self._folder, CANDIDATES):
            parts = _NAME.fullmatch(name)
            is_next = parts and (parts["key"], int(parts["first"])) == (self._key, self._rounds)
            if not (rounds := self._read(name) if is_next else []):
                unusable.append(_path(name))
            self._rounds += len(rounds)
            yield from rounds
        list(self._folder.concurrently(self._folder.delete, unusable))

    def append(self, outcomes: Sequence[Outcome], admitted: int) -> None:
        """Record the next round, after which the cohort has `admitted` people. It does not wait for the storage."""
        self._raise_failure()
        self._waiting.append((outcomes, admitted))
        self._writes.append(self._writer.submit(self._write_waiting))

    def _raise_failure(self) -> None:
        while self._writes and self._writes[0].done():
            self._writes.popleft().result()

    def _write_waiting(self) -> None:
        if self._failed or not (taken := [self._waiting.popleft() for _ in range(len(self._waiting))]):
            return
        self._failed = True  # and so it stays if this raises, since a later round must not take these rounds' number
        table = pa.Table.from_pylist([_encode(one) for outcomes, _ in taken for one in outcomes], _SCHEMA)
        table = table.replace_schema_metadata({"sizes": json.dumps([len(outcomes) for outcomes, _ in taken])})
        self._folder.write_parquet(_path(f"rounds-{self._key}-{self._rounds:09d}-{taken[-1][1]}"), table)
        self._rounds, self._failed = self._rounds + len(taken), False

    def _read(self, name: str) -> list[list[Outcome]]:
        try:
            table = self._folder.read_parquet(_path(name))
        except SynmorphError:
            return []
        outcomes = map(_decode, table.to_pylist())
        return [list(itertools.islice(outcomes, size)) for size in json.loads(table.schema.metadata[b"sizes"])]


def admitted_so_far(folder: Folder) -> int:
    """Return how many people an unfinished cohort has admitted. Their images are already written."""
    names = filter(None, map(_NAME.fullmatch, finished_shards(folder, CANDIDATES)))
    return max((int(name["admitted"]) for name in names), default=0)


def _path(name: str) -> str:
    return f"{CANDIDATES}{PARTS}/{name}.parquet"


def _encode(outcome: Outcome) -> dict[str, Any]:
    row = outcome.row and vars(outcome.row)
    plain = [outcome.candidate, outcome.moves, outcome.rejections, row, list(outcome.vectors), outcome.verdict]
    return {
        "outcome": json.dumps(plain),
        "vectors": [vector.tobytes() for vector in outcome.vectors.values()],
        "neighbours": None if outcome.neighbours is None else outcome.neighbours.tobytes(),
    }


def _decode(record: dict[str, Any]) -> Outcome:
    candidate, moves, rejections, row, tables, verdict = json.loads(record["outcome"])
    vectors = {table: np.frombuffer(data, np.float32) for table, data in zip(tables, record["vectors"], strict=True)}
    neighbours = record["neighbours"] and np.frombuffer(record["neighbours"], np.int32)
    return Outcome(Candidate(*candidate), moves, rejections, row and ManifestRow(**row), vectors, verdict, neighbours)
