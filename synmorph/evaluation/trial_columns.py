"""Carry the manifest's columns over to a table of trials, so that any of them can be a group."""

from collections.abc import Iterable

import pandas as pd

from synmorph.datasets.manifest import COLUMNS
from synmorph.datasets.pseudonyms import require_columns

_DESCRIPTIVE = ("gender", "age", "skin_tone", "medium", "processing")
_RESERVED = ("image", "probe", "type", "score", "threshold", "image_id", "probe_id")


def descriptive_columns(manifest: pd.DataFrame) -> list[str]:
    """Return the columns that the user brought, and those of synmorph's own that describe a person or an image."""
    named = [name for name in manifest if name in _DESCRIPTIVE or name not in (*COLUMNS, "original")]
    return [name for name in named if manifest[name].notna().any()]


def with_columns(trials: pd.DataFrame, manifest: pd.DataFrame, columns: Iterable[str]) -> pd.DataFrame:
    """Add the `columns` of each trial's image. A name that trials use otherwise gets `image_` before it."""
    require_columns(manifest, columns := list(columns))
    rows = manifest.set_index("id", drop=False)
    return trials.assign(**{trial_column(name): trials["image_id"].map(rows[name]) for name in columns})


def trial_column(name: str) -> str:
    """Return the name that a column of the manifest has in a table of trials."""
    return f"image_{name}" if name in _RESERVED else name
