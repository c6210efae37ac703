"""A folder on a local disk or on object storage. A file in it appears whole or not at all."""

import os
import re
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from urllib.parse import quote, unquote

import pyarrow as pa
import pyarrow.parquet as pq
from pyarrow import fs

from synmorph.errors import SynmorphError
from synmorph.io.files import write_file

PARTIAL = ".partial"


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
        """A subfolder. An address keeps its options, such as `?endpoint_override=`, at the end."""
        address, mark, options = (self.location, "", "") if self.is_local else self.location.partition("?")
        return Folder(f"{address.rstrip('/')}/{name}{mark}{options}")

    def exists(self, name: str) -> bool:
        return self._fs.get_file_info(self._path(name)).type != fs.FileType.NotFound

    def list(self, name: str = "", recursive: bool = False) -> list[str]:
        """The sorted names inside a subfolder, which need not exist. A recursive list has files only."""
        root = self._path(name).rstrip("/")
        entries = self._fs.get_file_info(fs.FileSelector(root, allow_not_found=True, recursive=recursive))
        return sorted(entry.path[len(root) + 1 :] for entry in entries if entry.is_file or not recursive)

    def sizes(self, names: Iterable[str]) -> Iterator[int]:
        """In bytes, and 0 for a file that is missing."""
        return (entry.size or 0 for entry in self._fs.get_file_info([self._path(name) for name in names]))

    def require_empty(self) -> None:
        """Refuse a place where synmorph could overwrite someone's files. Hidden ones do not count."""
        if self._fs.get_file_info(self._path("").rstrip("/")).type == fs.FileType.File:
            raise SynmorphError(f"{self} is a file, not a folder.")
        if others := [name for name in self.list() if not name.startswith(".") and name != "Thumbs.db"]:
            raise SynmorphError(f"{self} already holds other files, such as {others[0]}. Choose a new folder.")

    def read(self, name: str) -> bytes:
        with self._fs.open_input_stream(self._path(name), compression=None) as stream:
            return stream.read()

    def write(self, name: str, data: bytes) -> None:
        with self._explaining_failure(name):
            if self.is_local:
                write_file(Path(self._path(name)), data, scratch=Path(self._path(PARTIAL)))
            else:  # Arrow commits an interrupted stream as it stands, and Ctrl-C reaches only the main thread
                with ThreadPoolExecutor(1) as other_thread:
                    other_thread.submit(self._upload, name, data).result()

    def delete(self, name: str) -> None:
        """A file or a subfolder, if it is there."""
        kind = self._fs.get_file_info(self._path(name).rstrip("/")).type
        with suppress(FileNotFoundError):
            (self._fs.delete_dir if kind == fs.FileType.Directory else self._fs.delete_file)(self._path(name))

    def read_parquet(self, name: str) -> pa.Table:
        try:
            return pq.ParquetFile(pa.BufferReader(self.read(name))).read(use_threads=False)
        except (pa.ArrowException, OSError) as error:
            raise SynmorphError(f"{self}/{name} is missing or damaged: {error}") from error

    def write_parquet(self, name: str, table: pa.Table) -> None:
        buffer = pa.BufferOutputStream()
        pq.write_table(table, buffer, compression="zstd")
        self.write(name, buffer.getvalue())

    def _upload(self, name: str, data: bytes) -> None:
        with self._fs.open_output_stream(self._path(name), compression=None) as stream:
            stream.write(data)

    @cached_property
    def _connection(self) -> tuple[fs.FileSystem, str]:
        if self.is_local:
            return fs.LocalFileSystem(), self.location
        address, mark, options = self.location.partition("?")
        try:
            return fs.FileSystem.from_uri(quote(unquote(address), safe=":/@[]") + mark + options)
        except pa.ArrowException as error:
            raise SynmorphError(f"Cannot open {self}: {error}") from error

    @property
    def _fs(self) -> fs.FileSystem:
        return self._connection[0]

    def _path(self, name: str) -> str:
        if name.startswith("/") or ".." in name.split("/"):  # a manifest may come from anyone
            raise SynmorphError(f"The path {name!r} leads out of {self}.")
        return f"{self._connection[1].rstrip('/')}/{name}"

    @contextmanager
    def _explaining_failure(self, name: str) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise SynmorphError(
                f"Cannot write {name} in {self}: {error.strerror or error}. "
                "Finished work is kept: mend this and run the command again."
            ) from error
