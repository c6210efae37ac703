"""The files of the MAP authors' layout: FRS_Info.json, and a folder with one score file per recogniser.

Nothing here imports pandas, which would take longer than the whole measurement.
"""

import json
import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pyarrow import csv

from synmorph.arrays import Floats
from synmorph.errors import SynmorphError
from synmorph.evaluation.attack_potential import Comparisons, Counts
from synmorph.io.text import MISSING, read_text

_DECIMAL_COMMA = re.compile(r"\b0,\d|,\d{4}|,\d\d?\b")  # no thousands separator looks like these

_ScoreFile = tuple[list[str], Counts, Floats]
"""For each line: its ids, joined by a tab, its number of scores, and its scores."""


class FrsInfo(NamedTuple):
    threshold: float
    is_similarity: bool


@dataclass(frozen=True)
class MorphScores:
    """The arguments of `attack_potential`, and the morphs that were left out for naming one parent only."""

    recognisers: dict[str, Comparisons]
    attempts: Counts
    types: list[str] | None
    left_out: list[str]


def read_frs_info(source: str | Path | Mapping[str, Sequence[float | bool]]) -> dict[str, FrsInfo]:
    """Read each recogniser's threshold and direction from a JSON file, or from a mapping of the same form."""
    example = 'Write it like {"ArcFace": [0.49, false]}: the threshold, then whether scores are similarities.'
    path = "`frs`" if isinstance(source, Mapping) else source
    try:
        entries = dict(source) if isinstance(source, Mapping) else json.loads(read_text(source, megabytes=1))
    except (ValueError, RecursionError) as error:
        raise SynmorphError(f"{path} is not JSON: {error}. {example}") from None
    if not isinstance(entries, dict) or not entries:
        raise SynmorphError(f"{path} names no recogniser. {example}")
    info = {}
    for name, entry in entries.items():
        match entry:
            case [int() | float() as threshold, bool(is_similarity)] if math.isfinite(threshold):
                info[name] = FrsInfo(float(threshold), is_similarity)
            case _:
                raise SynmorphError(f"{path}: {name} has {json.dumps(entry, default=str)}. {example}")
    return info


def read_score_folder(folder: Path, info: Mapping[str, FrsInfo]) -> MorphScores:
    """Read each `<recogniser>.txt`, whose lines hold a morph, a parent and a score per probe, between tabs."""
    keys_of = _Keys()
    files = {name: _read_scores(folder / f"{name}.txt", keys_of) for name in info}
    first, (keys, attempts, _) = next(iter(files.items()))
    scores = {}
    for name, (own_keys, own_attempts, values) in files.items():
        order: slice | list[int] = slice(None)
        if own_keys != keys:
            if odd := set(keys) ^ set(own_keys):
                morph, parent = min(odd).split("\t")
                raise SynmorphError(
                    f"Morph {morph} with parent {parent} is in only one of {first}.txt and {name}.txt in {folder}. "
                    "Every file needs the same lines; write nan for a failed comparison."
                )
            rows = {key: row for row, key in enumerate(own_keys)}
            order = [rows[key] for key in keys]
        scores[name], attempts = values[order], np.maximum(attempts, own_attempts[order])
    return by_morph([key.partition("\t")[0] for key in keys], attempts, scores, info)


def by_morph(
    morphs: Sequence[str],
    attempts: Counts,
    scores: Mapping[str, Floats],
    info: Mapping[str, FrsInfo],
    types: Mapping[str, str] | None = None,
    mated: Mapping[str, Floats] | None = None,
) -> MorphScores:
    """Gather rows, one per morph and parent, into (morphs, parents, attempts) arrays."""
    numbers: dict[str, int] = {}
    morph = np.array([numbers.setdefault(name, len(numbers)) for name in morphs])
    parents = np.bincount(morph)
    parent = np.empty_like(morph)
    parent[morph.argsort(kind="stable")] = np.arange(len(morph)) - np.repeat(parents.cumsum() - parents, parents)
    # Matching one parent proves nothing about an attack.
    names, whole = np.array(list(numbers), dtype=object), parents > 1
    if not whole.any():
        raise SynmorphError(f"No morph has scores for two parents: {names[0]}, for one, is compared with one only.")

    tried = np.zeros((len(parents), parents.max()), dtype=int)
    tried[morph, parent] = attempts
    recognisers = {}
    for name, rows in scores.items():
        gathered = np.full((*tried.shape, tried.max()), np.nan)
        gathered[morph, parent, : rows.shape[1]] = rows
        recognisers[name] = Comparisons(gathered[whole], *info[name], mated[name] if mated else None)
    kept_types = [types[name] for name in names[whole]] if types else None
    return MorphScores(recognisers, tried[whole], kept_types, names[~whole].tolist())


def padded(values: Floats, lengths: NDArray[np.integer]) -> Floats:
    """Return consecutive runs of `values` as rows, filled up with NaN."""
    rows = np.full((len(lengths), lengths.max()), np.nan)
    rows[np.arange(rows.shape[1]) < lengths[:, None]] = values
    return rows


class _Keys:
    """Turns a table's ids into keys. It keeps the last ones, since making them takes as long as parsing the scores."""

    ids: pa.Table | None = None

    def __call__(self, ids: pa.Table) -> list[str]:
        if self.ids is None or not ids.equals(self.ids):
            keys = list(map(_key, *(column.to_pylist() for column in ids.columns)))
            if len(set(keys)) < len(keys):
                raise ValueError("repeated lines")
            self.ids, self.keys = ids, keys
        return self.keys


def _read_scores(path: Path, keys_of: _Keys) -> _ScoreFile:
    try:
        return _read_regular(path, keys_of)
    except (ValueError, OSError):
        return _read_by_line(path)


def _read_regular(path: Path, keys_of: _Keys) -> _ScoreFile:
    """Read a full grid of plain numbers, many times as fast as `_read_by_line`, which explains any fault."""
    with path.open("rb") as stream:
        probes = stream.readline().count(b"\t") - 1
    if probes < 1:
        raise ValueError("no scores")
    columns = {"morph": pa.string(), "parent": pa.string()} | {str(probe): pa.float64() for probe in range(probes)}
    table = csv.read_csv(
        path,
        csv.ReadOptions(column_names=list(columns)),
        csv.ParseOptions(delimiter="\t"),
        csv.ConvertOptions(column_types=columns, null_values=[]),
    )
    keys = keys_of(table.select(["morph", "parent"]))
    batches = table.drop_columns(["morph", "parent"]).to_batches()  # `to_numpy` would import pandas
    return keys, np.full(len(keys), probes), np.concatenate([np.asarray(batch.to_tensor()) for batch in batches])


def _read_by_line(path: Path) -> _ScoreFile:
    text = read_text(path).replace('"', "")
    mark = "," if "," in text and _DECIMAL_COMMA.search(text) else "."
    rows: dict[str, list[float]] = {}
    for number, line in enumerate(text.split("\n"), 1):
        if not line.strip():
            continue
        try:
            match line.rstrip().split("\t"):
                case [morph, parent, *cells] if cells:
                    if (key := _key(morph, parent)) in rows:
                        raise SynmorphError(f"morph {morph} with parent {parent} is listed twice.")
                    rows[key] = [_score(cell, mark) for cell in cells]
                case _:
                    raise SynmorphError("expected a morph, a parent and scores, between tabs.")
        except SynmorphError as error:
            raise SynmorphError(f"{path}, line {number}: {error}") from None
    if not rows:
        raise SynmorphError(f"{path} is empty.")
    attempts = np.array([len(row) for row in rows.values()])
    return list(rows), attempts, padded(np.concatenate(list(rows.values())), attempts)


def _key(morph: str, parent: str) -> str:
    return f"{morph.strip()}\t{parent.strip()}"


def _score(cell: str, decimal_mark: str) -> float:
    try:
        return float(cell.replace(decimal_mark, "."))
    except ValueError:
        if cell.strip().lower() in MISSING:
            return math.nan
        raise SynmorphError(f"score {cell!r} is not a plain number. Write it like 1234.5, with no header.") from None
