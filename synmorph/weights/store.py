"""The folder of pretrained files. Nothing enters it, or is read from it, without a matching hash."""

import functools
import hashlib
import os
import shutil
import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Literal

import platformdirs
from filelock import FileLock

from synmorph.errors import SynmorphError
from synmorph.weights.records import RECORDS, ModelRecord

State = Literal["ready", "missing", "damaged"]


def root() -> Path:
    return Path(os.environ.get("SYNMORPH_MODELS") or platformdirs.user_cache_path("synmorph") / "models").absolute()


def record(name: str) -> ModelRecord:
    if name not in RECORDS:
        raise SynmorphError(f"There is no model named {name!r}. Choose from: {', '.join(RECORDS)}.")
    return RECORDS[name]


def state(name: str) -> State:
    file = _file(name)
    if not file.exists():
        return "missing"
    return "ready" if file_sha256(file) == record(name).sha256 else "damaged"


def path(name: str) -> Path:
    """The verified file, downloaded first if it is missing."""
    require([name])
    return _file(name)


def fingerprint(name: str) -> str:
    """The SHA-256 of the file in use."""
    return file_sha256(path(name))


def require(names: Iterable[str]) -> None:
    """Download what is missing. A damaged file is reported, not replaced: it may be one that the user put there."""
    states = {name: state(name) for name in names}
    if damaged := [name for name in states if states[name] == "damaged"]:
        files = ", ".join(str(_file(name)) for name in damaged)
        raise SynmorphError(
            f"Damaged model file: {files} does not match its SHA-256. "
            f"Replace it with `synmorph models pull {' '.join(damaged)}`."
        )
    pull(name for name in states if states[name] == "missing")


def pull(names: Iterable[str]) -> None:
    """Download every named model that is not ready, and list all that fail in one error."""
    failures = []
    for name in names:
        from synmorph.weights.download import download  # requests is slow to import, and seldom needed

        wanted = record(name)
        try:
            _install(wanted, functools.partial(download, wanted))
        except SynmorphError as error:
            failures.append(f"  {wanted.filename}: {error}\n    from {wanted.source}")
    if failures:
        raise SynmorphError(
            "These model files could not be downloaded:\n"
            + "\n".join(failures)
            + "\nGet them another way, then run `synmorph models import DIR`."
        )


def import_folder(folder: Path) -> list[str]:
    """Copy in every known file under `folder`, whatever it is called, and return the models' names."""
    if not folder.is_dir():
        raise SynmorphError(f"{folder} is not a folder.")
    by_hash = {known.sha256: known for known in RECORDS.values()}
    sizes = {known.size for known in RECORDS.values()}
    found = {}
    for file in sorted(folder.rglob("*")):
        if file.is_file() and file.stat().st_size in sizes and (known := by_hash.get(file_sha256(file))):
            _install(known, functools.partial(shutil.copy, file))
            found[known.name] = file
    if not found:
        raise SynmorphError(f"No file in {folder} has the SHA-256 of a model in `synmorph models list`.")
    return list(found)


def file_sha256(file: Path) -> str:
    status = file.stat()
    return _sha256(file, status.st_size, status.st_ctime_ns)


@functools.cache
def _sha256(file: Path, size: int, changed_ns: int) -> str:
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def _file(name: str) -> Path:
    return root() / record(name).filename


def _install(wanted: ModelRecord, fetch: Callable[[Path], Path | str]) -> None:
    root().mkdir(parents=True, exist_ok=True)
    with FileLock(root() / f".{wanted.name}.lock"):
        if state(wanted.name) == "ready":
            return
        with tempfile.TemporaryDirectory(dir=root(), prefix=".partial-") as scratch:
            file = Path(fetch(Path(scratch)))
            if file_sha256(file) != wanted.sha256:
                raise SynmorphError("the file that came does not match its SHA-256")
            file.replace(_file(wanted.name))
