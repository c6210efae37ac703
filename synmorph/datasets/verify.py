"""Check a dataset's files against its manifest and its ledger, and the manifest against itself."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from synmorph.datasets.contents import Contents
from synmorph.datasets.manifest import SPLITS, id_hashes
from synmorph.datasets.pair_table import PAIRS, PairTable
from synmorph.datasets.side_tables import list_files, list_tables
from synmorph.io.folder import Folder
from synmorph.runtime.progress import progress

FILES_IN_A_CHUNK = 256
_PARENTS = ("parent_a", "parent_b")


@dataclass(frozen=True)
class Verification:
    images: int
    problems: list[str]
    repairable: int = 0
    """How many of the problems are files that `synmorph repair` can try to mend."""

    @property
    def ok(self) -> bool:
        return not self.problems


class BadFile(NamedTuple):
    path: str
    fault: str

    def __str__(self) -> str:
        return f"{self.path} {self.fault}"


def verify(contents: Contents) -> Verification:
    files = [*bad_images(contents), *bad_tables(contents)]
    return Verification(contents.count, [*manifest_problems(contents), *map(str, files)], len(files))


def bad_images(contents: Contents) -> Iterator[BadFile]:
    """Give the images that are missing, or do not match their hash."""
    with ThreadPoolExecutor() as threads, progress("Verifying", contents.count) as advance:
        for batch in contents.batches(["path", "sha256"]):
            yield from _check(contents.folder, threads, list(zip(*batch.to_pydict().values(), strict=True)))
            advance(len(batch))


def bad_tables(contents: Contents) -> Iterator[BadFile]:
    """Give the files of the side tables that are missing or damaged. Those with no known hash must be readable."""
    folder = contents.folder
    unrecorded = {table: set(list_files(folder, table)) for table in list_tables(folder)}
    with ThreadPoolExecutor() as threads:
        for tables in contents.side_files():
            for table, name, _ in tables:
                unrecorded.get(table, set()).discard(name)
            yield from _check(folder, threads, [(f"{table}/{name}.parquet", sha256) for table, name, sha256 in tables])
        others = [f"{table}/{name}.parquet" for table, names in unrecorded.items() for name in sorted(names)]
        yield from _check(folder, threads, [(path, None) for path in others])
    if folder.exists(PAIRS) and PairTable.read(folder) is None:
        yield BadFile(PAIRS, "is damaged")


def manifest_problems(contents: Contents) -> Iterator[str]:
    """Describe each repeated id, lost parent, and person or parent that lies in two splits."""
    hashes, codes, homes = [], [], set[tuple[str, str]]()
    for batch in contents.batches(["id", "split", "identity", "identity_b"]):
        hashes.append(id_hashes(batch["id"]))
        codes.append(_split_codes(batch["split"]))
        for column in ("identity", "identity_b"):  # a morph counts for both of its parents
            placed = batch.select([column, "split"]).drop_null().group_by([column, "split"]).aggregate([])
            homes.update(zip(*placed.to_pydict().values(), strict=True))
    order = np.argsort(ids := np.concatenate(hashes))
    ids, splits = ids[order], np.concatenate(codes)[order]
    people = pd.Series([identity for identity, _ in homes], dtype="str")
    for identity in sorted(set(people[people.duplicated()])):
        yield f"the identity {identity} lies in two splits"

    repeated, found = ids[1:][ids[1:] == ids[:-1]], dict[str, None]()
    for batch in contents.batches(["id", "split", *_PARENTS]):
        if len(repeated):
            twice = batch["id"].filter(np.isin(id_hashes(batch["id"]), repeated)).to_pylist()
            found |= {f"the id {key} is used twice": None for key in twice}
        for column in _PARENTS:
            children = batch.filter(pc.is_valid(batch[column]))
            places = np.searchsorted(ids, parents := id_hashes(children[column])).clip(max=len(ids) - 1)
            present = ids[places] == parents
            for parent in children[column].filter(~present).to_pylist():
                found[f"the parent image {parent} is not in the manifest"] = None
            for row in children.filter(present & (splits[places] != _split_codes(children["split"]))).to_pylist():
                found[f"{row['id']} lies in another split than its parent image {row[column]}"] = None
    yield from found


def _split_codes(splits: pa.ChunkedArray) -> np.ndarray:
    return pc.index_in(splits, pa.array(SPLITS)).fill_null(-1).to_numpy().astype(np.int8)


def _check(folder: Folder, threads: ThreadPoolExecutor, files: Sequence[tuple[str, str | None]]) -> Iterable[BadFile]:
    def check(start: int) -> list[BadFile]:
        faults = ((path, _fault(folder, path, sha256)) for path, sha256 in files[start : start + size])
        return [BadFile(path, fault) for path, fault in faults if fault]

    size = min(len(files) // 32 + 1, FILES_IN_A_CHUNK)
    return [bad for chunk in threads.map(check, range(0, len(files), size)) for bad in chunk]


def _fault(folder: Folder, path: str, sha256: str | None) -> str | None:
    try:
        data = folder.read(path)
    except FileNotFoundError:
        return "is missing"
    except OSError as error:
        return f"cannot be read: {error}"
    if sha256 is not None:
        return None if hashlib.sha256(data).hexdigest() == sha256 else "is damaged"
    try:
        pq.ParquetFile(pa.BufferReader(data)).read(use_threads=False).select(["id", "vector"])
    except (pa.ArrowException, OSError, KeyError):
        return "is damaged"
    return None
