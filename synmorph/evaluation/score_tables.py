"""Scores that come back as a file or a DataFrame: a detector's, and recognisers' on a list of trials."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TypeAlias

import pandas as pd

from synmorph.errors import SynmorphError
from synmorph.evaluation.map_files import FrsInfo, MorphScores, by_morph, padded
from synmorph.io import tables

Scores: TypeAlias = str | os.PathLike[str] | pd.DataFrame


def read_scores(source: Scores, required: Sequence[str]) -> pd.DataFrame:
    """Read a file as text. A DataFrame gets the same column names and text, but its scores stay numbers."""
    if not isinstance(source, pd.DataFrame):
        return tables.read_table(Path(source), required)
    table = source.rename(columns=lambda name: tables.column_name(str(name))).reset_index(drop=True)
    if table.columns.has_duplicates:
        raise SynmorphError(f"The DataFrame has more than one column {table.columns[table.columns.duplicated()][0]!r}.")
    if absent := [name for name in required if name not in table]:
        raise SynmorphError(f"The DataFrame has no column {absent[0]!r}. It has: {', '.join(table)}.")
    for name in table:
        if name in ("image", "probe", "identity", "identity_b", "type") or table[name].dtype.kind != "f":
            # A column of whole numbers with a gap holds floats, and 1.0 must stay the same person as 1.
            table[name] = table[name].convert_dtypes().astype(str).fillna("").str.strip()
    return table


def score_column(table: pd.DataFrame, column: str) -> pd.Series:
    """Return a column of `read_scores` as floats, with NaN for a failure to acquire."""
    if table[column].dtype.kind == "f":
        return pd.Series(table[column].to_numpy(float, na_value=float("nan")), table.index)
    return tables.numbers(table, column)


def read_detector_scores(source: Scores, morph_label: int | None = None) -> pd.DataFrame:
    """Read a table with `label` and `score` parsed. `morph_label` says which of the labels 0 and 1 means morph."""
    table = read_scores(source, ["label", "score"])
    return table.assign(label=tables.labels(table, morph_label=morph_label), score=score_column(table, "score"))


def read_scored_trials(source: Scores, info: Mapping[str, FrsInfo], morph_label: int | None = None) -> MorphScores:
    """Read a row per comparison of `image` with a `probe` of `identity`, and a column of scores per recogniser.

    Rows labelled bona fide are mated comparisons, which give the FNMR in RMMR.
    """
    table = read_scores(source, ["image", "probe", "identity"])
    scores = {name: score_column(table, _column_of(table, name, len(info) == 1)) for name in info}
    is_morph = (
        tables.labels(table, morph_label=morph_label) == "morph" if "label" in table else pd.Series(True, table.index)
    )
    if not is_morph.any():
        raise SynmorphError(f"{_name(table)} has no row labelled morph.")

    # Sorting by probe pairs the parents' attempts in the same way, whatever the order of the rows.
    rows = table[is_morph].sort_values(["image", "identity", "probe"])
    for column in ("image", "identity"):
        tables.refuse(rows, column, rows[column] == "", "is empty. Every morph row needs one.")
    tables.refuse(rows, "probe", rows.duplicated(["image", "identity", "probe"]), "is listed twice for this morph.")
    types = None
    if "type" in rows and (rows["type"] != "").any():
        rows = rows.assign(type=tables.fold_spellings(rows["type"]))
        kinds = rows.drop_duplicates(["image", "type"])
        tables.refuse(kinds, "image", kinds.duplicated("image"), "has more than one type.")
        types = dict(zip(kinds["image"], kinds["type"].replace("", "unknown"), strict=True))

    sizes = rows.groupby(["image", "identity"], sort=False).size()
    attempts = sizes.to_numpy()
    return by_morph(
        sizes.index.get_level_values("image").tolist(),
        attempts,
        {name: padded(column.loc[rows.index].to_numpy(), attempts) for name, column in scores.items()},
        info,
        types,
        {name: column[~is_morph].to_numpy() for name, column in scores.items()},
    )


def _column_of(table: pd.DataFrame, recogniser: str, alone: bool) -> str:
    for column in [tables.column_name(recogniser), *["score"] * alone]:
        if column in table:
            return column
    raise SynmorphError(
        f"{_name(table)} has no scores for {recogniser}. Add a column of that name; it has {', '.join(table)}."
    )


def _name(table: pd.DataFrame) -> str:
    return table.attrs.get("path", "The DataFrame")
