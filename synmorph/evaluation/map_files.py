"""The files of the MAP authors' layout: FRS_Info.json, and a folder with one score file per recogniser.

Nothing here imports pandas, which would take longer than the whole measurement.
"""

import io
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
from synmorph.text import MISSING, read_text

_DECIMAL_COMMA = re.compile(r"\b0,\d|,\d{4}|,\d\d?\b")  # no thousands separator looks like these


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


def read_frs_info(path: str | Path) -> dict[str, FrsInfo]:
    example = 'Write it like {"ArcFace": [0.49, false]}: the threshold, then whether scores are similarities.'
    try:
        entries = json.loads(read_text(path))
    except json.JSONDecodeError as error:
        raise SynmorphError(f"{path} is not JSON: {error}. {example}") from None
    if not isinstance(entries, dict) or not entries:
        raise SynmorphError(f"{path} names no recogniser. {example}")
    info = {}
    for name, entry in entries.items():
        match entry:
            case [int() | float() as threshold, bool(is_similarity)] if math.isfinite(threshold):
                info[name] = FrsInfo(float(threshold), is_similarity)
            case _:
                raise SynmorphError(f"{path}: {name} has {json.dumps(entry)}. {example}")
    return info


def read_score_folder(folder: Path, info: Mapping[str, FrsInfo]) -> MorphScores:
    """`<recogniser>.txt` has a line per morph and parent: their ids, then a score per probe, all tab-separated."""
    files = {name: _read_scores(folder / f"{name}.txt") for name in info}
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
    """Consecutive runs of `values` as rows, filled up with NaN."""
    rows = np.full((len(lengths), lengths.max()), np.nan)
    rows[np.arange(rows.shape[1]) < lengths[:, None]] = values
    return rows


def _read_scores(path: Path) -> tuple[list[str], Counts, Floats]:
    """Each line's ids, joined by a tab, its number of scores, and its scores."""
    lines: dict[str, int] = {}
    rows = []
    for number, line in enumerate(read_text(path).split("\n"), 1):
        match line.rstrip().split("\t", 2):
            case [morph, parent, scores]:
                if lines.setdefault(f"{morph.strip()}\t{parent.strip()}", number) != number:
                    raise SynmorphError(f"{path}, line {number}: morph {morph} with parent {parent} is listed twice.")
                rows.append(scores)
            case [""]:
                pass
            case _:
                raise SynmorphError(f"{path}, line {number}: expected a morph, a parent and scores, between tabs.")
    if not rows:
        raise SynmorphError(f"{path} is empty.")
    attempts = np.array([scores.count("\t") + 1 for scores in rows])
    text = "\t".join(rows)
    mark = "," if "," in text and _DECIMAL_COMMA.search(text) else "."
    try:
        return list(lines), attempts, padded(_floats(text, mark), attempts)
    except pa.ArrowInvalid as error:
        # Arrow counts rows, and each score is a row to it.
        row = re.search(r"Row #(\d+)", str(error))
        index = int(row[1]) - 1 if row else 0
        number, value = np.repeat(list(lines.values()), attempts)[index], text.split("\t")[index]
        raise SynmorphError(
            f"{path}, line {number}: score {value!r} is not a plain number. Write it like 1234.5, and use no header."
        ) from None


def _floats(text: str, decimal_mark: str) -> Floats:
    """Tab-separated numbers. Arrow parses them several times as fast as Python or NumPy does."""
    nulls = [spell(word) for word in MISSING for spell in (str.lower, str.upper, str.title)]
    column = csv.read_csv(
        io.BytesIO(text.encode().replace(b"\t", b"\n")),
        csv.ReadOptions(column_names=["score"], use_threads=False),
        csv.ParseOptions(delimiter="\t", ignore_empty_lines=False),
        csv.ConvertOptions(column_types={"score": pa.float64()}, null_values=nulls, decimal_point=decimal_mark),
    )
    # `to_numpy` would import pandas.
    return np.concatenate([np.asarray(batch.to_tensor(null_to_nan=True))[:, 0] for batch in column.to_batches()])
