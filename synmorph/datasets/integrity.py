"""Read a dataset's images only if they are the files that its manifest describes."""

import hashlib
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import pandas as pd

from synmorph.arrays import Image
from synmorph.errors import SynmorphError
from synmorph.faces.photo import UnreadablePhoto, read_photo
from synmorph.io.folder import Folder
from synmorph.runtime.executor import Executor, Resource
from synmorph.runtime.progress import progress

FILES_IN_A_TASK = 2048
THREADS = 8


class DamagedDataset(SynmorphError):
    """An image is missing or has changed. This is no failure to acquire: a figure that counted it would be wrong."""


def read_checked(folder: Folder, path: str, sha256: str) -> bytes:
    """Return a file's bytes, which must have the hash that the manifest records."""
    try:
        data = folder.read(path)
    except FileNotFoundError:
        raise _damaged(folder, path, "is missing") from None
    except OSError as error:
        raise _damaged(folder, path, f"cannot be read ({error})") from error
    if hashlib.sha256(data).hexdigest() != sha256:
        raise _damaged(folder, path, "does not match its SHA-256 in the manifest")
    return data


def read_checked_image(folder: Folder, path: str, sha256: str) -> Image:
    """Return an image as RGB pixels, after checking its file's hash."""
    try:
        return read_photo(read_checked(folder, path, sha256))
    except UnreadablePhoto as error:
        raise _damaged(folder, path, "is not a readable image") from error


def require_intact(executor: Executor, folder: Folder, rows: pd.DataFrame) -> None:
    """Raise `DamagedDataset` unless the file at each row's `path` has the row's `sha256`."""
    files = list(dict.fromkeys(zip(rows["path"], rows["sha256"], strict=True)))
    if len(files) <= FILES_IN_A_TASK:  # this takes less time than starting workers
        _check_files(None, folder, files)
        return
    tasks = [(folder, files[start : start + FILES_IN_A_TASK]) for start in range(0, len(files), FILES_IN_A_TASK)]
    with progress("Checking images", len(files)) as advance:
        for _, count in executor.map(_check_files, tasks, Resource.CORE):
            advance(count)


def _check_files(toolkit: object, folder: Folder, files: Sequence[tuple[str, str]]) -> int:
    def check(file: tuple[str, str]) -> None:
        read_checked(folder, *file)

    with ThreadPoolExecutor(THREADS) as threads:
        return len(list(threads.map(check, files)))


def _damaged(folder: Folder, path: str, fault: str) -> DamagedDataset:
    return DamagedDataset(
        f"The dataset {folder} is damaged: {path} {fault}. "
        "`synmorph verify` lists all the damage, and `synmorph repair` mends it."
    )
