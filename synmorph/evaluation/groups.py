"""Split a table of scores by attack type or by any other column, and measure the gap between groups."""

import itertools
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from synmorph.errors import SynmorphError
from synmorph.evaluation.det_intervals import Measure, draw_jointly
from synmorph.evaluation.intervals import difference, resamples_for
from synmorph.evaluation.scored_trials import Mask, ScoredTrials, text
from synmorph.io import tables

UNKNOWN = "unknown"
MAX_NUMERIC_GROUPS = 12  # a column with more different numbers is a quantity, such as age, and is cut into quartiles


def attack_types(table: pd.DataFrame, is_morph: Mask) -> dict[str, Mask]:
    """Return, for each attack type, its morphs together with all bona fide rows."""
    return {name: rows | ~is_morph for name, rows in _rows_by_name(text(table, "type"), is_morph).items()}


def groups(table: pd.DataFrame, column: str | None) -> dict[str, Mask]:
    """Return the rows of each group in a column. By default the column is `group`, which may be absent."""
    if column is not None and (column := column if column in table else tables.column_name(column)) not in table:
        raise SynmorphError(f"There is no column {column!r} to group by. The scores have: {', '.join(table)}.")
    names = text(table, column or "group")
    return _rows_by_name(_quartiles(names) if column else names, np.ones(len(table), bool))


def group_gaps(parts: Mapping[str, ScoredTrials], threshold: float, resamples: int, seed: int) -> dict[str, Any]:
    """For MACER and for BPCER at one threshold, compare the group that fares worst with the one that fares best."""
    gaps: dict[str, Any] = dict.fromkeys(["macer", "bpcer"])
    for measure in (Measure("macer", threshold), Measure("bpcer", threshold)):
        rates = {name: measure.of(trials) for name, trials in parts.items() if name != UNKNOWN}
        ranked = sorted((name for name in rates if not np.isnan(rates[name])), key=rates.__getitem__)
        if len(ranked) < 2:
            continue
        highest, lowest, pairs = ranked[-1], ranked[0], len(ranked) * (len(ranked) - 1) // 2
        gap: dict[str, Any] = {"highest": highest, "lowest": lowest, "difference": rates[highest] - rates[lowest]}
        if resamples:
            figures = [(measure, parts[highest]), (measure, parts[lowest])]
            high, low = draw_jointly(figures, resamples_for(pairs, resamples), seed)
            gap |= difference(gap["difference"], high - low, pairs)
        gaps[measure.name] = gap
    return gaps


def _rows_by_name(names: pd.Series, among: Mask) -> dict[str, Mask]:
    if (names[among] == "").all():
        return {}
    codes, values = pd.factorize(tables.fold_spellings(names.replace("", UNKNOWN).where(among)), sort=True)
    return {name: codes == code for code, name in enumerate(values)}


def _quartiles(names: pd.Series) -> pd.Series:
    """Name the numbers in a column of many numbers by their quartile's range. Any other column stays as it is."""
    values = pd.to_numeric(names.str.replace(",", "."), errors="coerce").astype(float)
    if values.nunique() <= MAX_NUMERIC_GROUPS or (values.isna() & ~tables.missing(names)).any():
        return names
    edges = [-np.inf, *np.unique(np.nanquantile(values, [0.25, 0.5, 0.75])), np.inf]
    for low, high in itertools.pairwise(edges):
        inside = (values > low) & (values <= high)
        names = names.mask(inside, f"{values[inside].min():g} to {values[inside].max():g}")
    return names.mask(values.isna(), "")
