"""Choose the rows and the columns of an export, and name its files."""

import re
from collections.abc import Sequence

import pandas as pd

from synmorph.datasets.dataset import Dataset
from synmorph.datasets.exporting.formats import CLASSES, Format
from synmorph.datasets.exporting.images import Encoding
from synmorph.datasets.manifest import SPLITS
from synmorph.datasets.pseudonyms import Pseudonyms, require_columns
from synmorph.errors import SynmorphError
from synmorph.runtime.progress import say

_RESERVED = re.compile(r"image|shard|box|points|(.*_)?file_names?")
"""Columns that a format adds, or that `datasets` would take for the paths of images."""


def select_rows(dataset: Dataset, layout: Format, split: str | None, query: str | None) -> pd.DataFrame:
    """Return the manifest's rows that lie in the split, pass the query and have a place in the layout."""
    asked = _passing(dataset.split(split), query) if query else dataset.split(split)
    rows = asked[layout.admits(dataset.manifest)[asked.index]]
    if len(rows) < len(asked):
        say(f"{len(asked) - len(rows):,} probes and controls have no place in the {layout.name} layout.")
    if rows.empty:
        raise SynmorphError(f"No image of {dataset.folder} is left to export. Check --query and --split.")
    for column, known in (("split", SPLITS), ("label", CLASSES)):
        if len(odd := rows[~rows[column].isin(known)]):
            raise SynmorphError(f"The {column} of {odd['id'].iloc[0]} is not one of {', '.join(known)}.")
    return rows


def shared_rows(
    dataset: Dataset, rows: pd.DataFrame, layout: Format, encoding: Encoding, columns: Sequence[str]
) -> pd.DataFrame:
    """Return the rows as the export shows them. They keep the manifest's index."""
    require_columns(rows, columns)
    whole = dataset.manifest
    if not dataset.is_synthetic:
        # The manifest follows the alphabet of the true names, so its order is not kept either.
        whole = Pseudonyms(whole).for_sharing(whole, columns).sort_values("id")
    shared = whole[whole.index.isin(rows.index)]
    shared = shared.rename(columns=lambda name: f"user_{name}_column" if _RESERVED.fullmatch(name) else name)
    if encoding.size:
        shared = shared.assign(width=encoding.size[0], height=encoding.size[1])
    everyone = pd.concat([whole["identity"].fillna(whole["id"]), whole["identity_b"].dropna()]).drop_duplicates()
    shared = layout.place(shared, everyone, encoding.suffix)
    if len(repeated := shared["path"][shared["path"].duplicated()]):
        raise SynmorphError(f"Two images would both be {repeated.iloc[0]}. Run `synmorph verify`.")
    return shared


def _passing(rows: pd.DataFrame, query: str) -> pd.DataFrame:
    example = "A query is like \"role == 'enrolment' and method != 'ubo'\""
    try:
        passes = rows.eval(query, engine="python", local_dict={}, global_dict={})
    except Exception as error:  # an expression can fail in any way
        raise SynmorphError(f"The query fails: {error}. {example}, on the columns {', '.join(rows)}.") from None
    if not isinstance(passes, pd.Series) or not pd.api.types.is_bool_dtype(passes):
        raise SynmorphError(f"The query {query!r} is not true or false for each row. {example}.")
    return rows[passes.fillna(False)]
