"""Check a dataset's files against its manifest, and the manifest against itself."""

import hashlib
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import pandas as pd

from synmorph.datasets.dataset import Dataset
from synmorph.io.folder import Folder
from synmorph.runtime.progress import progress

CHUNK = 256


@dataclass(frozen=True)
class Verification:
    images: int
    problems: list[str]

    @property
    def ok(self) -> bool:
        return not self.problems


def verify(dataset: Dataset) -> Verification:
    return Verification(len(dataset), [*manifest_problems(dataset.manifest), *_file_problems(dataset)])


def identities_in_two_splits(manifest: pd.DataFrame) -> list[str]:
    """A morph counts for both of its parents."""
    placed = manifest[["split", "identity", "identity_b"]].melt("split").dropna()[["split", "value"]].drop_duplicates()
    return sorted(set(placed["value"][placed["value"].duplicated()]))


def manifest_problems(manifest: pd.DataFrame) -> Iterator[str]:
    for repeated in manifest["id"][manifest["id"].duplicated()]:
        yield f"the id {repeated} is used twice"
    for identity in identities_in_two_splits(manifest):
        yield f"the identity {identity} lies in two splits"
    for column in ("parent_a", "parent_b"):
        parents = manifest[column].dropna().drop_duplicates()
        for parent in parents[~parents.isin(manifest["id"])]:
            yield f"the parent image {parent} is not in the manifest"


def _file_problems(dataset: Dataset) -> Iterator[str]:
    def check(start: int) -> list[str | None]:
        rows = dataset.manifest.iloc[start : start + CHUNK]
        return [_file_problem(dataset.folder, *file) for file in zip(rows["path"], rows["sha256"], strict=True)]

    with ThreadPoolExecutor() as threads, progress("Verifying", len(dataset)) as advance:
        for problems in threads.map(check, range(0, len(dataset), CHUNK)):
            advance(len(problems))
            yield from filter(None, problems)


def _file_problem(folder: Folder, path: str, sha256: str) -> str | None:
    try:
        return None if hashlib.sha256(folder.read(path)).hexdigest() == sha256 else f"{path} is damaged"
    except FileNotFoundError:
        return f"{path} is missing"
    except OSError as error:
        return f"{path} cannot be read: {error}"
