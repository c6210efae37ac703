"""Keep the results of an unfinished run beside its output, so that the same command resumes."""

import hashlib
import json
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from synmorph.detectors.scoring.scorer import Trial
from synmorph.faces.photo import Page
from synmorph.version import VERSION

Result = dict[str, Any]


class Journal:
    """A hidden file with one line of JSON for each scored trial. Failures are not kept, so they are tried again."""

    def __init__(self, out: Path) -> None:
        self.file = out.with_name(f".{out.name[:200]}.unfinished")

    def read(self) -> dict[str, Result]:
        """Return the results by their keys."""
        results = {}
        for line in self.file.read_bytes().splitlines() if self.file.is_file() else ():
            with suppress(ValueError, TypeError):  # a kill can cut a line short
                key, result = json.loads(line)
                results[key] = result
        return results

    def add(self, entries: Iterable[tuple[str | None, Result]]) -> None:
        self.file.parent.mkdir(parents=True, exist_ok=True)
        with self.file.open("a") as file:
            file.writelines(f"\n{json.dumps([key, result])}" for key, result in entries if key and "score" in result)

    def delete(self) -> None:
        self.file.unlink(missing_ok=True)


def trial_key(trial: Trial, model: str) -> str | None:
    """Return a key that changes with anything that decides the result, or None unless the photos are local files."""
    parts: list[object] = [VERSION, model, trial.threshold, trial.explain]
    for named in filter(None, (trial.image, trial.probe)):
        file, page = (named.photo.file, named.photo.number) if isinstance(named.photo, Page) else (named.photo, None)
        if not isinstance(file, Path):
            return None
        try:
            status = file.stat()
        except (OSError, ValueError):
            return None
        # Unlike the time of modification, the time of the last change cannot be set back.
        parts += [file, page, status.st_size, status.st_ino, status.st_ctime_ns]
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:32]
