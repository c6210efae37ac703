"""The one reader and the one writer of CSV files that people type, or open in a spreadsheet."""

import contextlib
import csv
import io
import re
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv as arrow_csv

from synmorph.errors import SynmorphError
from synmorph.io.text import MISSING, read_text

LABELS = {
    **dict.fromkeys(["bonafide", "bf", "genuine", "real", "authentic"], "bonafide"),
    **dict.fromkeys(["morph", "morphs", "morphed", "attack", "morphattack", "morphingattack", "fake"], "morph"),
}

_DELIMITERS = "\t;,|"  # a one-column file gets the first, which leaves its commas alone
_HEADER_WITHIN = 50  # lines
_NUMBER = r"[+-]?(?:[0-9]+[.,]?[0-9]*|[.,][0-9]+)(?:[eE][+-]?[0-9]+)?"
_MAYBE_THOUSANDS = r"[+-]?[1-9][0-9]{0,2}[.,][0-9]{3}"
_FORMULA = r"['\s]*[=+\-@]"  # with the apostrophes before it, so that escaping can be undone


def read_table(path: str | Path, required: Sequence[str], *, aliases: Mapping[str, str] | None = None) -> pd.DataFrame:
    """A CSV file as trimmed text, indexed by line number, with columns named by `column_name`.

    The header is the first line that holds the `required` columns; `aliases` maps other names to ours.
    An empty cell is "", and `NA` stays text, since it may be a name: see `missing`.
    """
    text = read_text(path)
    skipped, delimiter, header = _find_header(path, text, required, aliases or {})
    if repeated := sorted({name for name in header if name and header.count(name) > 1}):
        raise SynmorphError(f"{path}, line {skipped + 1}: there is more than one column {repeated[0]!r}. Rename one.")

    table = _cells(path, text, skipped, delimiter, len(header))
    table.attrs["path"] = str(path)
    # Files that were joined end to end repeat their header.
    table = table[table.ne("").any(axis=1) & table.ne(table.iloc[0]).any(axis=1)]
    named = {place: name for place, name in enumerate(header) if name}
    for place in table.columns[max(named) + 1 :]:
        refuse(table, place, table[place] != "", f"lies under no header. Quote any cell that holds {delimiter!r}.")
    if table.empty:
        raise SynmorphError(f"{path} has a header but no rows.")
    return table[list(named)].rename(columns=named)


def write_table(table: pd.DataFrame, path: str | Path) -> None:
    """Write a CSV file whole or not at all. Text that a spreadsheet would run gets an apostrophe before it."""
    safe = table.apply(_escape).set_axis(_escape(pd.Series(table.columns)), axis=1)
    path = Path(path)
    if path.exists() and not path.is_file():  # a pipe or a device cannot be swapped for a new file
        safe.to_csv(path, index=False)
        return
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".partial-") as scratch:
        partial = Path(scratch) / "table.csv"
        safe.to_csv(partial, index=False)
        partial.replace(path)


def column_name(header: str) -> str:
    """`Identity B` and `identity-b` are both `identity_b`."""
    return re.sub(r"[\s_-]+", "_", re.sub(f"^'(?={_FORMULA})", "", header.strip()).lower())


def missing(cells: pd.Series) -> pd.Series:
    """Which cells are empty, or spell that they are: `NA`, `NaN`, `#N/A`, `null` and the like."""
    return cells.str.lower().isin(MISSING)


def numbers(table: pd.DataFrame, column: str) -> pd.Series:
    """A column as floats, with NaN for what is `missing`. The decimal mark is a point or a comma."""
    cells = table[column].str.replace("\N{MINUS SIGN}", "-")
    cells = cells[~missing(cells)]
    refuse(table, column, ~cells.str.fullmatch(_NUMBER), "is not a plain number. Write it like 1234.5, or empty it.")
    if (comma := cells.str.contains(",", regex=False)).any():
        # 1,234 is a decimal only in a column where another value shows that the comma is the decimal mark.
        doubtful = cells.str.fullmatch(_MAYBE_THOUSANDS)
        if doubtful[comma].all() or cells.str.contains(".", regex=False).any():
            advice = "may hold a thousands separator. Write the column with decimal points and no separators."
            refuse(table, column, doubtful, advice)
        cells = cells.str.replace(",", ".")
    # Arrow rounds correctly and pandas.to_numeric does not, which would move scores across a threshold.
    values = cells.astype("float64[pyarrow]").astype(float)
    refuse(table, column, np.isinf(values), "is too large a number.")
    return values.reindex(table.index)


def labels(table: pd.DataFrame, column: str = "label") -> pd.Series:
    """A column as `bonafide` and `morph`. Digits are refused, since tools disagree on which class is 1."""
    codes, spellings = pd.factorize(table[column], use_na_sentinel=False)
    meanings = pd.array([LABELS.get(re.sub(r"[\s_-]", "", str(cell).lower())) for cell in spellings], dtype="str")
    parsed = pd.Series(meanings.take(codes), table.index, name=column)
    refuse(table, column, parsed.isna(), "is not a label. Write bonafide or morph.")
    return parsed


def refuse(table: pd.DataFrame, column: str | int, bad: pd.Series, problem: str) -> None:
    """Stop at the first row that is `bad`, naming its file, line and value, and then the `problem`."""
    if bad.any():
        line = bad.idxmax()
        place = f"{table.attrs['path']}, line" if "path" in table.attrs else "Row"
        name = column if isinstance(column, str) else "the value"
        more = f" ({bad.sum():,} rows are like this.)" if bad.sum() > 1 else ""
        raise SynmorphError(f"{place} {line}: {name} {str(table.loc[[line], column].iloc[0])!r} {problem}{more}")


def _find_header(
    path: str | Path, text: str, required: Sequence[str], aliases: Mapping[str, str]
) -> tuple[int, str, list[str]]:
    """The number of lines above the header, the delimiter, and the columns' names."""
    candidates = []
    for skipped, line in enumerate(text.split("\n", _HEADER_WITHIN)[:_HEADER_WITHIN]):
        for delimiter in _DELIMITERS:
            cells = next(csv.reader([line[: csv.field_size_limit()]], delimiter=delimiter, skipinitialspace=True), [])
            names = [column_name(cell) for cell in cells]
            names = [name if aliases.get(name, name) in names else aliases[name] for name in names]
            if any(names):
                candidates.append((skipped, delimiter, names))
    if not candidates:
        raise SynmorphError(f"{path} is empty.")
    best = max(candidates, key=lambda found: (len(set(required) & set(found[2])), -found[0], len(found[2])))
    if absent := [name for name in required if name not in best[2]]:
        raise SynmorphError(
            f"{path} has no column {' or '.join(map(repr, absent))}. It needs a header with {', '.join(required)}; "
            f"line {best[0] + 1} has {', '.join(filter(None, best[2]))[:200]}."
        )
    return best


def _cells(path: str | Path, text: str, skipped: int, delimiter: str, width: int) -> pd.DataFrame:
    """The header and all below it, in columns numbered from 0."""
    body = text.split("\n", skipped)[-1].encode()
    try:
        table = _parse(body, skipped, delimiter, width)
    except pd.errors.ParserError as error:
        cause = str(error).rpartition("error: ")[2].strip()
        raise SynmorphError(f"{path}: {cause}. Close every quote, and quote cells that hold {delimiter!r}.") from None
    table.index = pd.RangeIndex(skipped + 1, skipped + 1 + len(table), name="line")
    return table.apply(lambda cells: _unescape(cells.str.strip()))


def _parse(body: bytes, skipped: int, delimiter: str, width: int) -> pd.DataFrame:
    # Arrow is several times as fast, but it takes no ragged row and overlooks a quote that is never closed.
    if b'"' not in body:
        names = [str(place) for place in range(width)]
        with contextlib.suppress(pa.ArrowInvalid):
            table = arrow_csv.read_csv(
                pa.BufferReader(body),
                arrow_csv.ReadOptions(column_names=names),
                arrow_csv.ParseOptions(delimiter=delimiter, ignore_empty_lines=False),
                arrow_csv.ConvertOptions(column_types=dict.fromkeys(names, pa.large_string())),
            )
            return table.to_pandas().rename(columns=int)
    return pd.read_csv(
        io.BytesIO(b"\n" * skipped + body),  # so that an error names the true line
        skiprows=skipped,
        sep=delimiter,
        names=range(width + 1),  # a row may end in a delimiter
        dtype=str,
        na_filter=False,
        skip_blank_lines=False,
        skipinitialspace=True,
    )


def _escape(cells: pd.Series) -> pd.Series:
    if pd.api.types.is_numeric_dtype(cells):
        return cells
    text = cells.astype("string").fillna("")
    return text.mask(text.str.match(_FORMULA) & ~text.str.fullmatch(_NUMBER), "'" + text)


def _unescape(cells: pd.Series) -> pd.Series:
    if not cells.str.startswith("'").any():
        return cells
    return cells.str.replace(f"^'({_FORMULA})", r"\1", regex=True)
