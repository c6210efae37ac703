"""Gather the scores that a threshold is set on, as a table of `label`, `score` and `error`."""

import os
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import pandas as pd

from synmorph.detectors.model import ModelInfo
from synmorph.detectors.scoring.calibration import ALWAYS_FLAGGED
from synmorph.detectors.scoring.journal import Result
from synmorph.detectors.scoring.verdicts import Verdict
from synmorph.errors import SynmorphError
from synmorph.faces.photo import photos_in
from synmorph.io import tables
from synmorph.io.text import printable
from synmorph.runtime.progress import say
from synmorph.weights.store import file_sha256


def from_table(path: Path, info: ModelInfo, morph_label: int | None, unlabelled_are_bona_fide: bool) -> pd.DataFrame:
    """Read a table of scores, and refuse one that is not this detector's."""
    table = tables.read_table(path, ["score"])
    if "label" in table:
        labels = tables.labels(table, morph_label=morph_label)
    elif not unlabelled_are_bona_fide:
        raise SynmorphError(f"{path} has no column 'label'. Add one, or give --bpcer if every row is bona fide.")
    elif marked := [name for name in table.columns.difference(["verdict"]) if _says_morph(table[name])]:
        raise SynmorphError(f"{path} has no column 'label', but its column {marked[0]!r} names morphs. Rename that.")
    else:
        labels = pd.Series("bonafide", table.index)
    scores = tables.numbers(table, "score")
    tables.refuse(table, "score", (scores < 0) | (scores > 1), "lies outside 0 to 1, so it is not this detector's.")
    if "model" in table:
        # The hash is not compared, since it changes with the threshold while the scores do not.
        other = table["model"].str.contains("@") & ~table["model"].str.startswith(f"{info.name.rpartition('@')[0]}@")
        tables.refuse(table, "model", other, f"is another detector than {info.name}. Score the photos with this one.")
    if "verdict" in table:
        scores = scores.mask(table["verdict"] == Verdict.DIFFERENT_PERSON, ALWAYS_FLAGGED)
    errors = table["error"].replace("", None) if "error" in table else None
    scored = pd.DataFrame({"label": labels, "score": scores, "error": errors})
    if "image" in table or "path" in table:
        repeated = table.filter(["image", "path", "page", "probe", "score", "label"]).duplicated()
        _note_repeats(int(repeated.sum()))
        return scored[~repeated]
    return scored


def label_photos(paths: Sequence[Path]) -> dict[Path, str]:
    """Label each photo by the folders that it lies in, and leave out copies of another.

    All are bona fide unless a folder's name speaks of morphs. Then each must lie in a folder that is named as a label.
    """
    names = {}
    for path in paths:
        top = path.resolve().name if path.is_dir() else path.resolve().parent.name
        for file in photos_in(path) if path.is_dir() else [path]:
            names[file] = (top, *file.relative_to(path).parts[:-1])
    labels = {file: next(filter(None, map(_label, reversed(parts))), None) for file, parts in names.items()}
    doubtful = [file for file, parts in names.items() if not labels[file] and any(map(_MORPHS.search, parts[1:]))]
    if "morph" in labels.values():
        doubtful = [file for file in labels if not labels[file]]
    if doubtful:
        raise SynmorphError(
            f"{printable(doubtful[0])} lies among folders that may hold morphs, so its label is unknown. "
            "Give honest photos alone, or sort all photos into folders named bonafide and morph."
        )
    first: dict[object, Path] = {}
    for file, label in labels.items():
        content: object = file
        with suppress(OSError):  # scoring names a file that cannot be read
            content = (file_sha256(file), label) if os.path.isfile(file) else file  # noqa: PTH113
        first.setdefault(content, file)
    _note_repeats(len(labels) - len(first))
    return {file: labels[file] or "bonafide" for file in first.values()}


def from_results(results: Sequence[Result], labels: Mapping[Path, str]) -> pd.DataFrame:
    table = pd.DataFrame(results).reindex(columns=["path", "score", "error"])
    return table.assign(label=table["path"].map({printable(file): label for file, label in labels.items()}))


_MORPHS = re.compile("morph|attack", re.IGNORECASE)


def _label(name: str) -> str | None:
    return tables.LABELS.get(re.sub(r"[\s_-]", "", name.lower()))


def _says_morph(cells: pd.Series) -> bool:
    return "morph" in map(_label, cells.unique())


def _note_repeats(count: int) -> None:
    if count:
        say(f"{count:,} repeat another photo or trial, and are counted once.")
