"""Scores that come back as CSV: a detector's, and recognisers' on a list of trials."""

from collections.abc import Mapping
from pathlib import Path

import pandas as pd

from synmorph.errors import SynmorphError
from synmorph.evaluation.map_files import FrsInfo, MorphScores, by_morph, padded
from synmorph.io import tables


def read_detector_scores(path: str | Path) -> pd.DataFrame:
    """`label` and `score` parsed, and the other columns as text."""
    table = tables.read_table(path, ["label", "score"])
    return table.assign(label=tables.labels(table), score=tables.numbers(table, "score"))


def read_scored_trials(path: str | Path, info: Mapping[str, FrsInfo]) -> MorphScores:
    """A row per comparison of `image` with a `probe` of `identity`, and a column of scores per recogniser.

    Rows labelled bona fide are mated comparisons, which give the FNMR in RMMR.
    """
    table = tables.read_table(path, ["image", "probe", "identity"])
    scores = {name: tables.numbers(table, _score_column(table, name, len(info) == 1)) for name in info}
    is_morph = tables.labels(table) == "morph" if "label" in table else pd.Series(True, table.index)
    if not is_morph.any():
        raise SynmorphError(f"{path} has no row labelled morph.")

    # Sorting by probe pairs the parents' attempts in the same way, whatever the order of the rows.
    rows = table[is_morph].sort_values(["image", "identity", "probe"])
    for column in ("image", "identity"):
        tables.refuse(rows, column, rows[column] == "", "is empty. Every morph row needs one.")
    tables.refuse(rows, "probe", rows.duplicated(["image", "identity", "probe"]), "is listed twice for this morph.")
    types = None
    if "type" in rows and (rows["type"] != "").any():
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


def _score_column(table: pd.DataFrame, recogniser: str, alone: bool) -> str:
    for column in [tables.column_name(recogniser), *["score"] * alone]:
        if column in table:
            return column
    raise SynmorphError(
        f"{table.attrs['path']} has no scores for {recogniser}. Add a column of that name; it has {', '.join(table)}."
    )
