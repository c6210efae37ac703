"""Lay results out as tables: a list for an examiner, and a user's trials with their results beside them."""

from collections.abc import Sequence

import pandas as pd

from synmorph.detectors.scoring.journal import Result
from synmorph.detectors.scoring.verdicts import COLUMNS

OPTIONAL = ("page", "regions", "evidence")
"""The columns that a table has only if some result fills them."""
OWN = "input_"
"""It is put before the name of a user's column that a result would replace."""


def riskiest_first(results: Sequence[Result]) -> pd.DataFrame:
    """List the flagged photos by falling score, then the others likewise, and last those that have no score."""
    return _table(results, ["path"]).sort_values(["is_morph", "score"], ascending=False, kind="stable")


def beside(trials: pd.DataFrame, results: Sequence[Result]) -> pd.DataFrame:
    """Add a result to each row, and keep all of the user's own columns."""
    added = _table(results, []).set_axis(trials.index)
    for name in [name for name in added if name in trials]:
        free = OWN + name
        while free in trials:
            free = OWN + free
        trials = trials.rename(columns={name: free})
    return trials.assign(**added)


def _table(results: Sequence[Result], leading: list[str]) -> pd.DataFrame:
    table = pd.DataFrame(results)
    columns = [*leading, "page", *COLUMNS, "error", "regions", "evidence"]
    table = table.reindex(columns=[name for name in columns if name in table or name not in OPTIONAL])
    if "regions" in table:
        table["regions"] = table["regions"].str.join(", ")
    return table.astype({"is_morph": "boolean"} | ({"page": "Int64"} if "page" in table else {}))
