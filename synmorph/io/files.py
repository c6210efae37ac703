"""Write a local file whole or not at all."""

import os
import uuid
from pathlib import Path


def write_file(path: Path, data: bytes, scratch: Path | None = None) -> None:
    """`scratch` holds the unfinished file, and must be on the same disk. By default it lies beside `path`."""
    partial = (scratch or path.parent) / f".{uuid.uuid4().hex}.partial"
    for folder in {path.parent, partial.parent}:
        folder.mkdir(parents=True, exist_ok=True)
    try:
        with partial.open("wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
