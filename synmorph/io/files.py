"""Write a local file whole or not at all."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO


@contextmanager
def writing_file(path: Path, scratch: Path | None = None) -> Iterator[BinaryIO]:
    """Yield an open file, which becomes `path` if the block ends without an error.

    The folder `scratch` holds the unfinished file, and must be on the same disk. By default it is that of `path`.
    """
    partial = (scratch or path.parent) / f".{uuid.uuid4().hex}.partial"
    for folder in {path.parent, partial.parent}:
        folder.mkdir(parents=True, exist_ok=True)
    try:
        with partial.open("wb") as file:
            yield file
        with partial.open("rb+") as written:  # opened again because some writers close the file that they are given
            os.fsync(written.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_file(path: Path, data: bytes, scratch: Path | None = None) -> None:
    with writing_file(path, scratch) as file:
        file.write(data)
