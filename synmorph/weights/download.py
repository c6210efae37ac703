"""Fetch one file from one address into a scratch folder, and say exactly why if that fails."""

import bz2
import importlib.util
import os
import shutil
import subprocess
import sys
import venv
import zipfile
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import urlsplit

import requests
import tenacity

from synmorph.errors import SynmorphError
from synmorph.runtime.progress import progress, say
from synmorph.weights.records import HUGGING_FACE, ModelRecord

TIMEOUT_S = (10, 120)  # to connect, and between two chunks
ATTEMPTS = 3
FIRST_PAUSE_S = 1.0
LFS_POINTER = b"version https://git-lfs"


class PassingFailure(SynmorphError):
    """Another attempt at the same address may succeed."""


def addresses(record: ModelRecord) -> list[str]:
    """Return where to try, in order. `HF_ENDPOINT` stands in for Hugging Face, as it does in their own client."""
    endpoint = (os.environ.get("HF_ENDPOINT") or HUGGING_FACE).rstrip("/")
    return [
        endpoint + address.removeprefix(HUGGING_FACE) if address.startswith(f"{HUGGING_FACE}/") else address
        for address in (record.source, *record.mirrors)
    ]


def download(record: ModelRecord, address: str, scratch: Path) -> Path:
    """Return the unpacked file. The caller checks its hash."""
    target = scratch / record.filename
    if record.by_hand:
        raise SynmorphError("its publisher offers it only through a browser")
    persistently = tenacity.Retrying(
        retry=tenacity.retry_if_exception_type(PassingFailure),
        stop=tenacity.stop_after_attempt(ATTEMPTS),
        wait=tenacity.wait_exponential(FIRST_PAUSE_S),
        reraise=True,
    )
    if address.startswith("pip:"):
        _download_wheel(address.removeprefix("pip:"), target)
    elif address.endswith((".zip", ".bz2")):
        persistently(_download_url, record.name, address, scratch / "archive")
        (_extract if address.endswith(".zip") else _decompress)(scratch / "archive", target)
    else:
        persistently(_download_url, record.name, address, target)
    return target


def _download_wheel(requirement: str, target: Path) -> None:
    """pip knows the user's index, its certificate and its password, and retries by itself."""
    say(f"Downloading {requirement} with pip")
    # Wheels only: pip runs a source package's code to read its metadata.
    options = ["--no-deps", "--only-binary=:all:", "--retries=2", "--quiet", "--dest", str(target.parent)]
    uv_index = os.environ.get("UV_DEFAULT_INDEX") or os.environ.get("UV_INDEX_URL")
    pip = subprocess.run(
        [_python_with_pip(target.parent), "-m", "pip", "download", *options, requirement],
        env={**({"PIP_INDEX_URL": uv_index} if uv_index else {}), **os.environ},
        capture_output=True,
        errors="replace",
    )
    if pip.returncode:
        raise SynmorphError(f"pip failed: {pip.stderr.strip().rpartition(os.linesep)[2]}")
    if not target.exists():
        raise SynmorphError("the package index gave a file of another name")


def _python_with_pip(scratch: Path) -> str:
    """An environment that uv made has no pip, so one is made for the occasion from Python's own copy."""
    if importlib.util.find_spec("pip"):
        return sys.executable
    try:
        venv.create(scratch / "pip", symlinks=True, with_pip=True)
    except (subprocess.CalledProcessError, SystemExit) as error:  # Debian's Python exits without python3-venv
        raise SynmorphError("this needs pip, which `uv pip install pip` adds to the environment") from error
    return str(scratch / "pip" / "bin" / "python")


def _download_url(name: str, address: str, target: Path) -> None:
    host = urlsplit(address).hostname
    try:
        with requests.get(address, stream=True, timeout=TIMEOUT_S) as response:
            if not response.ok:
                busy = response.status_code in (408, 429) or response.status_code >= 500
                raise (PassingFailure if busy else SynmorphError)(
                    f"{host} answered {response.status_code} {response.reason}"
                )
            size = int(response.headers.get("Content-Length", 0))
            with target.open("wb") as file, progress(f"Downloading {name}", size) as advance:
                for chunk in _chunks(response):
                    file.write(chunk)
                    advance(len(chunk) if size else 0)
    except requests.exceptions.SSLError as error:
        raise SynmorphError(
            f"no trusted connection to {host} can be made; behind a proxy with its own certificate, set "
            "REQUESTS_CA_BUNDLE"
        ) from error
    except requests.exceptions.ProxyError as error:
        raise PassingFailure(f"the proxy does not connect to {host}; see HTTPS_PROXY") from error
    except requests.Timeout as error:
        raise PassingFailure(f"{host} did not answer in time") from error
    except requests.ConnectionError as error:
        raise PassingFailure(f"{host} cannot be reached") from error
    except requests.RequestException as error:
        raise SynmorphError(f"the address cannot be used: {error}") from error
    with target.open("rb") as file:
        start = file.read(100)
    if start.startswith(LFS_POINTER):
        raise SynmorphError(f"{host} sent a Git LFS pointer in place of the file")
    if start.lstrip().lower().startswith((b"<!doctype html", b"<html")):
        raise SynmorphError(f"{host} sent a web page in place of the file; the network may want a login")


def _chunks(response: requests.Response) -> Iterator[bytes]:
    try:
        yield from response.iter_content(1 << 20)
    except requests.RequestException as error:
        raise PassingFailure("the download broke off") from error


def _decompress(archive: Path, target: Path) -> None:
    with bz2.open(archive) as packed, target.open("wb") as file:
        try:
            shutil.copyfileobj(packed, file)
        except (OSError, EOFError) as error:
            if getattr(error, "errno", None):  # the disk's error, and not the data's
                raise
            raise SynmorphError(f"the download cannot be unpacked: {error}") from error


def _extract(archive: Path, target: Path) -> None:
    """Take the member that has the target's name, from whichever folder of the archive."""
    try:
        with zipfile.ZipFile(archive) as members:
            member = next(name for name in members.namelist() if Path(name).name == target.name)
            target.write_bytes(members.read(member))
    except (zipfile.BadZipFile, StopIteration) as error:
        raise SynmorphError("the download is not an archive that holds this file") from error
