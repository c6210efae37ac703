"""The folder of pretrained files. A file is checked against its record when it enters, and before it is read."""

import functools
import hashlib
import json
import os
import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Literal

import platformdirs
from filelock import FileLock

from synmorph.errors import SynmorphError
from synmorph.weights.records import RECORDS, ModelRecord

State = Literal["ready", "missing", "damaged"]


_registered: dict[str, ModelRecord] = {}


def register(new: Iterable[ModelRecord]) -> None:
    """Add the files that a part describes in its own module."""
    _registered.update({record.name: record for record in new})


def root() -> Path:
    return Path(os.environ.get("SYNMORPH_MODELS") or platformdirs.user_cache_path("synmorph") / "models").absolute()


def records() -> dict[str, ModelRecord]:
    """Return the built-in records, as amended by the folder's `records.json` of {name: {field: value}}."""
    file = root() / "records.json"
    if not file.exists():
        return RECORDS | _registered
    from pydantic import TypeAdapter  # slow to import, and seldom needed

    known = RECORDS | _registered
    try:
        for name, fields in json.loads(file.read_bytes()).items():
            before = asdict(known[name]) if name in known else {}
            if "source" in fields:  # whoever names their own source wants no request to go elsewhere
                before.pop("mirrors", None)
            amended = ModelRecord(**before | fields | {"name": name})
            known[name] = TypeAdapter(ModelRecord).validate_python(asdict(amended))
    except (AttributeError, TypeError, ValueError) as error:
        raise SynmorphError(f"{file} must map model names to the fields of their records: {error}") from error
    return known


def record(name: str) -> ModelRecord:
    known = records()
    if name not in known:
        raise SynmorphError(f"There is no model named {name!r}. Choose from: {', '.join(known)}.")
    return known[name]


def state(name: str) -> State:
    file = _file(name)
    if not file.exists():
        return "missing"
    return "ready" if record(name).accepts(file_sha256(file)) else "damaged"


def path(name: str) -> Path:
    """Return the verified file, after downloading it if it is missing."""
    require([name])
    return _file(name)


@contextmanager
def reading(name: str) -> Iterator[Path]:
    """Yield the file, and report any error in the block as a fault of that file.

    Where no hash is published, being readable is a file's only check.
    """
    file = path(name)
    try:
        yield file
    except SynmorphError:
        raise
    except Exception as error:
        cause = " ".join(str(error).split())[:300]
        raise SynmorphError(
            f"{file} cannot be read as the model {name!r} ({type(error).__name__}: {cause}). "
            f"Delete it, and get it again from {record(name).source}"
        ) from error


def fingerprint(name: str) -> str:
    """Return the SHA-256 of the file in use."""
    return file_sha256(path(name))


def joint_fingerprint(*parts: str) -> str:
    """Return one SHA-256 for a model that depends on several files or settings."""
    return hashlib.sha256("\0".join(parts).encode()).hexdigest()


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
    failures = [failure for name in names for failure in _pull(record(name))]
    if failures:
        raise SynmorphError(
            "These model files could not be downloaded:\n"
            + "\n".join(failures)
            + "\nGet them another way, then run `synmorph models import DIR`."
        )


def _pull(wanted: ModelRecord) -> list[str]:
    """Try each address in turn. If none gives the file, return what went wrong at each."""
    from synmorph.weights.download import addresses, download  # requests is slow to import, and seldom needed

    failures = []
    for address in addresses(wanted):
        try:
            _install(wanted, functools.partial(download, wanted, address))
        except SynmorphError as error:
            failures.append(f"  {wanted.filename}: {error}\n    from {address}")
        except OSError as error:
            cause = f"it cannot be saved in {root()} ({error.strerror}); SYNMORPH_MODELS names another folder"
            return [f"  {wanted.filename}: {cause}\n    from {address}"]
        else:
            return []
    return failures


def import_folder(folder: Path) -> list[str]:
    """Copy in every known file under `folder`, and return the models' names.

    A file is known by its size and hash or, where the record lacks either, by its name.
    """
    if not folder.is_dir():
        raise SynmorphError(f"{folder} is not a folder.")
    files = sorted(file for file in folder.rglob("*") if file.is_file())
    found = []
    for known in records().values():
        for file in files:
            likely = file.stat().st_size == known.size if known.size and known.sha256 else file.name == known.filename
            if likely and known.accepts(file_sha256(file)):
                _install(known, functools.partial(shutil.copy, file))
                found.append(known.name)
                break
    if not found:
        raise SynmorphError(f"No file in {folder} matches a model in `synmorph models list`.")
    return found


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
    if state(wanted.name) == "ready":  # before the lock, so that a read-only store will do
        return
    root().mkdir(parents=True, exist_ok=True)
    with FileLock(root() / f".{wanted.name}.lock"):
        if state(wanted.name) == "ready":
            return
        for abandoned in root().glob(f".{wanted.name}.partial-*"):  # by a download that was killed
            shutil.rmtree(abandoned, ignore_errors=True)
        with tempfile.TemporaryDirectory(dir=root(), prefix=f".{wanted.name}.partial-") as scratch:
            file = Path(fetch(Path(scratch)))
            if not wanted.accepts(file_sha256(file)):
                raise SynmorphError("the file that came does not match its SHA-256")
            file.replace(_file(wanted.name))
