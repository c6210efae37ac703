"""A folder on a local disk or on object storage. A file in it appears whole or not at all."""

import mmap
import os
import re
import tempfile
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, TypeVar

import pyarrow as pa
import pyarrow.parquet as pq
from pyarrow import fs

from synmorph.errors import SynmorphError
from synmorph.io import object_storage
from synmorph.io.files import write_file, writing_file

T = TypeVar("T")
R = TypeVar("R")

PARTIAL = ".partial"
"""The subfolder for unfinished files. Whoever holds the folder's lock deletes it at the end."""

CONCURRENT_REQUESTS = 64
_DISK = fs.LocalFileSystem()


class Folder:
    """Names are relative, with forward slashes. It pickles as its location, so each process connects for itself."""

    def __init__(self, location: str | os.PathLike[str]) -> None:
        self.is_local = "://" not in str(location)
        self.location = str(Path(location).expanduser().absolute() if self.is_local else location)
        if re.match(r"\w+://[^/:]+:[^?]*@", self.location):  # the location goes into messages, logs and files
            raise SynmorphError("Keep keys out of the address: set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY.")

    def __str__(self) -> str:
        return self.location

    def __reduce__(self) -> tuple[type["Folder"], tuple[str]]:
        return Folder, (self.location,)

    def __truediv__(self, name: str) -> "Folder":
        """Return a subfolder. An address keeps its options, such as `?endpoint_override=`, at the end."""
        address, mark, options = (self.location, "", "") if self.is_local else self.location.partition("?")
        return Folder(f"{address.rstrip('/')}/{name}{mark}{options}")

    def exists(self, name: str) -> bool:
        return self._info(name).type != fs.FileType.NotFound

    def list(self, name: str = "", recursive: bool = False) -> list[str]:
        """Return the sorted names inside a subfolder, which need not exist. A recursive list has files only."""

        def names(files: fs.FileSystem, root: str) -> list[str]:
            entries = files.get_file_info(fs.FileSelector(root, allow_not_found=True, recursive=recursive))
            return sorted(entry.path[len(root) + 1 :] for entry in entries if entry.is_file or not recursive)

        return self._request(name, names)

    def sizes(self, names: Iterable[str]) -> Iterator[int]:
        """Yield each file's size in bytes, and 0 for a file that is missing."""
        return (entry.size or 0 for entry in self.concurrently(self._info, names))

    def require_empty(self) -> None:
        """Refuse a place where synmorph could overwrite someone's files. Hidden ones do not count."""
        if self._info("").type == fs.FileType.File:
            raise SynmorphError(f"{self} is a file, not a folder.")
        if others := [name for name in self.list() if not name.startswith(".") and name != "Thumbs.db"]:
            raise SynmorphError(f"{self} already holds other files, such as {others[0]}. Choose a new folder.")

    def read(self, name: str) -> bytes:
        return self._request(name, _read)

    def read_many(self, names: Iterable[str]) -> Iterator[bytes]:
        """Yield the files' contents in order. On object storage, many are fetched at once."""
        return self.concurrently(self.read, names)

    def concurrently(self, request: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
        """Yield `request(item)` for each item in order. On object storage, threads work a bounded way ahead."""
        if self.is_local:
            yield from map(request, items)
            return
        threads, ahead = ThreadPoolExecutor(CONCURRENT_REQUESTS), deque[Future[R]]()
        try:
            for item in items:
                ahead.append(threads.submit(request, item))
                if len(ahead) > CONCURRENT_REQUESTS:
                    yield ahead.popleft().result()
            while ahead:
                yield ahead.popleft().result()
        finally:
            threads.shutdown(wait=False, cancel_futures=True)

    def open(self, name: str) -> pa.NativeFile:
        """Open a file for random access, so that a Parquet reader fetches only what it needs. Use it in `with`."""
        return self._request(name, lambda files, path: files.open_input_file(path))

    def write(self, name: str, data: bytes | pa.Buffer) -> None:
        with self._explaining_failure(name):
            if self.is_local:
                write_file(self._local_path(name), data, scratch=self._local_path(PARTIAL))
            else:
                self._request(name, lambda files, path: object_storage.upload(files, path, data))

    @contextmanager
    def writing(self, name: str) -> Iterator[IO[bytes]]:
        """Yield an open file for content too large for memory. It appears only if the block ends without an error."""
        with self._explaining_failure(name):
            if self.is_local:
                with writing_file(self._local_path(name), scratch=self._local_path(PARTIAL)) as file:
                    yield file
                return
            # Arrow cannot abandon an upload, so the content waits on the local disk until it is complete.
            with tempfile.TemporaryFile() as waiting:
                with os.fdopen(waiting.fileno(), "wb", closefd=False) as file:
                    yield file
                self.write(name, _mapped(waiting))

    def delete(self, name: str) -> None:
        """Delete a file or a subfolder, if it is there."""
        is_folder = self._info(name).type == fs.FileType.Directory
        with suppress(FileNotFoundError):
            self._request(name, lambda files, path: (files.delete_dir if is_folder else files.delete_file)(path))

    def read_parquet(self, name: str) -> pa.Table:
        try:
            return pq.ParquetFile(pa.BufferReader(self.read(name))).read(use_threads=False)
        except (pa.ArrowException, OSError) as error:
            raise SynmorphError(f"{self}/{name} is missing or damaged: {error}") from error

    def write_parquet(self, name: str, table: pa.Table) -> None:
        buffer = pa.BufferOutputStream()
        pq.write_table(table, buffer, compression="zstd")
        self.write(name, buffer.getvalue())

    def _info(self, name: str) -> fs.FileInfo:
        return self._request(name, lambda files, path: files.get_file_info(path))

    def _request(self, name: str, request: Callable[[fs.FileSystem, str], R]) -> R:
        """Call `request` with the file system, and with the path that `name` has in it."""
        if self.is_local:
            return request(_DISK, self._path(self.location, name))
        try:
            client, root = object_storage.connect(self.location)
        except pa.ArrowException as error:
            raise SynmorphError(f"Cannot open {self}: {error}") from error
        return client.patiently(request, self._path(root, name))

    def _local_path(self, name: str) -> Path:
        return Path(self._path(self.location, name))

    def _path(self, root: str, name: str) -> str:
        if name.startswith("/") or ".." in name.split("/"):  # a manifest may come from anyone
            raise SynmorphError(f"The path {name!r} leads out of {self}.")
        return f"{root.rstrip('/')}/{name}".rstrip("/") or "/"

    @contextmanager
    def _explaining_failure(self, name: str) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise SynmorphError(
                f"Cannot write {name} in {self}: {error.strerror or error}. "
                "Finished work is kept: mend this and run the command again."
            ) from error


def _read(files: fs.FileSystem, path: str) -> bytes:
    with files.open_input_stream(path, compression=None) as stream:
        return stream.read()


def _mapped(file: IO[bytes]) -> pa.Buffer:
    """Return a file's content without reading it into memory."""
    size = os.fstat(file.fileno()).st_size
    return pa.py_buffer(mmap.mmap(file.fileno(), size, access=mmap.ACCESS_READ) if size else b"")
