"""A folder of outputs whose names synmorph chooses, such as a report. It may hold the user's own files too."""

import hashlib
import json
import os
from collections.abc import Iterable, Mapping
from pathlib import Path

from synmorph.errors import SynmorphError
from synmorph.io.files import write_file
from synmorph.io.outputs import check_output

RECORD = ".synmorph-files.json"
"""For each file that synmorph wrote into the folder, the SHA-256 hashes that it may have."""


class OutputFolder:
    """Replaces or deletes a file only if synmorph wrote it and nobody has changed it since.

    `inputs` are the job's input files, which are never touched. `adopted` names files that are known to be
    synmorph's although the folder has no record, because an earlier release wrote them.
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        inputs: Iterable[str | os.PathLike[str] | None] = (),
        adopted: Iterable[str] = (),
    ) -> None:
        self.path, self._inputs = Path(path), [Path(one) for one in inputs if one]
        if not (nearest := next(one for one in (self.path, *self.path.parents) if one.exists())).is_dir():
            raise SynmorphError(f"{nearest} is a file. Name a folder for the output.")
        if (self.path / RECORD).is_file():
            self._record = self._read_record()
        else:
            self._record = {name: [_hash(file.read_bytes())] for name in adopted if (file := self._file(name))}

    def check(self, names: Iterable[str]) -> None:
        """Refuse if writing any of these files would destroy something. Call it before the work begins."""
        for name in names:
            check_output(file := self.path / name, self._inputs)
            if os.path.lexists(file) and not self._is_ours(name):
                cause = "was changed after synmorph wrote it" if name in self._record else "is not synmorph's file"
                raise SynmorphError(f"{file} {cause}, and would be replaced. Move it, or choose another folder.")

    def write(self, files: Mapping[str, bytes], *, prune: bool = True) -> None:
        """Write all of `files`, or none if any is refused. `prune` deletes what earlier runs wrote besides these."""
        self.check(files)
        hashes = {name: [_hash(data)] for name, data in files.items()}
        others = {name: known for name, known in self._record.items() if name not in files}
        # Until the last file is written, either version is ours, so an interrupted run can be repeated.
        self._write_record(others | {name: [*self._record.get(name, ()), *new] for name, new in hashes.items()})
        for name, data in files.items():
            write_file(self.path / name, data)
        for name in others if prune else ():
            if self._is_ours(name) and not any(one.exists() and one.samefile(self.path / name) for one in self._inputs):
                (self.path / name).unlink()
        self._write_record(hashes if prune else others | hashes)

    def _file(self, name: str) -> Path | None:
        """Return the file of this name, unless it is missing or lies outside the folder."""
        file = self.path / name
        return file if file.is_file() and file.resolve().is_relative_to(self.path.resolve()) else None

    def _is_ours(self, name: str) -> bool:
        file = self._file(name)
        return file is not None and _hash(file.read_bytes()) in self._record.get(name, ())

    def _read_record(self) -> dict[str, list[str]]:
        try:
            return {name: list(hashes) for name, hashes in json.loads((self.path / RECORD).read_bytes()).items()}
        except (ValueError, TypeError, AttributeError):
            raise SynmorphError(f"{self.path / RECORD} is damaged. Choose another folder for the output.") from None

    def _write_record(self, record: dict[str, list[str]]) -> None:
        write_file(self.path / RECORD, json.dumps(record, indent=1, sort_keys=True).encode())
        self._record = record


def _hash(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()
