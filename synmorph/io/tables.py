"""Read and write the tables that people type, or open in a spreadsheet."""

import contextlib
import io
import re
import unicodedata
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv

from synmorph.errors import SynmorphError
from synmorph.io.files import write_file
from synmorph.io.text import MISSING, read_bytes, read_text

LABELS = {
    **dict.fromkeys(["bonafide", "bf", "genuine", "real", "authentic"], "bonafide"),
    **dict.fromkeys(["morph", "morphs", "morphed", "attack", "morphattack", "morphingattack", "fake"], "morph"),
}

_DELIMITERS = "\t;,|"  # a one-column file gets the first, which leaves its commas alone
_WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
_HEADER_WITHIN = 50  # lines
_LONGEST_HEADER = 100_000  # characters
_NUMBER = r"[+-]?(?:[0-9]+[.,]?[0-9]*|[.,][0-9]+)(?:[eE][+-]?[0-9]+)?"
_MAYBE_THOUSANDS = r"[+-]?[1-9][0-9]{0,2}[.,][0-9]{3}"
_FORMULA = r"['\s]*[=+\-@]"  # with the apostrophes before it, so that escaping can be undone


def read_table(path: str | Path, required: Sequence[str], *, aliases: Mapping[str, str] | None = None) -> pd.DataFrame:
    """Read a CSV file or a workbook as trimmed text, indexed by line number, with columns named by `column_name`.

    The header is the first line that holds the `required` columns; `aliases` maps other names to ours.
    An empty cell is "", and `NA` stays text, since it may be a name: see `missing`.
    """
    is_workbook = Path(path).suffix.lower() in _WORKBOOKS
    text = _sheet_as_csv(path, required, aliases or {}) if is_workbook else read_text(path)
    skipped, delimiter, header = _find_header(path, text, required, aliases or {})
    if repeated := sorted({name for name in header if name and header.count(name) > 1}):
        raise SynmorphError(f"{path}, line {skipped + 1}: there is more than one column {repeated[0]!r}. Rename one.")

    table = _cells(path, text, skipped, delimiter)
    table.attrs["path"] = str(path)
    # Files that were joined end to end repeat their header.
    table = table[table.ne("").any(axis=1) & table.ne(table.iloc[0]).any(axis=1)]
    named = {place: name for place, name in enumerate(header) if name}
    for place in table.columns[max(named) + 1 :]:
        refuse(table, place, table[place] != "", f"lies under no header. Quote any cell that holds {delimiter!r}.")
    if table.empty:
        raise SynmorphError(f"{path} has a header but no rows.")
    return table[list(named)].rename(columns=named)


def csv_bytes(table: pd.DataFrame) -> bytes:
    """Encode a table as CSV in UTF-8. Text that a spreadsheet would run gets an apostrophe before it."""
    return table.apply(_escape).set_axis(_escape(pd.Series(table.columns)), axis=1).to_csv(index=False).encode()


def write_table(table: pd.DataFrame, path: str | Path) -> None:
    """Write a CSV file whole or not at all, as `csv_bytes` encodes it."""
    data, path = csv_bytes(table), Path(path)
    if path.exists() and not path.is_file():  # a pipe or a device cannot be swapped for a new file
        path.write_bytes(data)
    else:
        write_file(path.resolve(), data)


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


def labels(table: pd.DataFrame, column: str = "label", morph_label: int | None = None) -> pd.Series:
    """A column as `bonafide` and `morph`.

    Tools disagree on which class is 1, so 0 and 1 are refused unless `morph_label` says which of them means morph.
    """
    if morph_label not in (None, 0, 1):
        raise SynmorphError(f"--morph-label (morph_label in Python) is 0 or 1, not {morph_label!r}.")
    digits = {"0": 0, "0.0": 0, "false": 0, "1": 1, "1.0": 1, "true": 1}
    known = dict(LABELS)
    if morph_label is not None:
        known |= {spelling: "morph" if digit == morph_label else "bonafide" for spelling, digit in digits.items()}
    codes, spellings = pd.factorize(table[column], use_na_sentinel=False)
    # A leading minus stays, since -1 is not 1.
    keys = pd.Index([re.sub(r"[\s_]|(?<=.)-", "", str(cell).strip().lower()) for cell in spellings], dtype="str")
    parsed = pd.Series(pd.array([known.get(key) for key in keys], dtype="str").take(codes), table.index, name=column)
    advice = "Write bonafide or morph, or say which digit means morph: --morph-label 0 or 1 (morph_label in Python)."
    refuse(table, column, parsed.isna() & keys.isin(digits)[codes], f"is not a label. {advice}")
    refuse(table, column, parsed.isna(), "is not a label. Write bonafide or morph.")
    return parsed


def fold_spellings(cells: pd.Series) -> pd.Series:
    """Give each category one spelling: the most frequent of those that differ only in case, spaces or joining marks.

    `Female` and `female` become one, as do `East Asian` and `east_asian`. `A+` and `A-` stay apart, as do nulls.
    """
    counts = cells.value_counts()
    chosen: dict[str, object] = {}
    spellings = {}
    for cell in sorted(counts.index, key=lambda cell: (-counts[cell], str(cell))):
        key = unicodedata.normalize("NFKC", str(cell)).casefold().strip()
        spellings[cell] = chosen.setdefault(re.sub(r"(?<=[^\W\d_])[\s_-]+(?=[^\W\d_])|\s+", " ", key), cell)
    return cells if len(chosen) == len(spellings) else cells.map(spellings)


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
            if delimiter not in line and delimiter != _DELIMITERS[0]:
                continue
            names = [column_name(cell) for cell in _split_line(line[:_LONGEST_HEADER], delimiter)]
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


def _sheet_as_csv(path: str | Path, required: Sequence[str], aliases: Mapping[str, str]) -> str:
    """The one sheet of a workbook that has the required columns, as text in which lines are its rows."""
    file = io.BytesIO(read_bytes(path))
    try:
        sheets = pd.read_excel(file, sheet_name=None, header=None, dtype=str, na_filter=False, engine="calamine")
    except Exception as error:  # the zip, XML and workbook readers each have their own kinds
        raise SynmorphError(f"{path} cannot be read as a workbook: {error}.") from None
    texts = {name: sheet.to_csv(sep="\t", header=False, index=False) for name, sheet in sheets.items()}
    fitting = []
    for name, text in texts.items():
        with contextlib.suppress(SynmorphError):
            _find_header(path, text, required, aliases)
            fitting.append(name)
    if len(fitting) > 1:
        raise SynmorphError(f"{path} has such a table on each of the sheets {', '.join(fitting)}. Keep one in a file.")
    return texts[fitting[0]] if fitting else next(iter(texts.values()), "")


def _split_line(line: str, delimiter: str) -> list[str]:
    """The cells of one line, or none if it leaves a quote open."""
    try:
        return [cells[0].as_py() for cells in _parse(line + "\n", delimiter)[0].columns]
    except pa.ArrowInvalid:
        return []


def _cells(path: str | Path, text: str, skipped: int, delimiter: str) -> pd.DataFrame:
    """The header and all below it, indexed by line, in columns numbered from 0."""
    # The parser overlooks a quote that is never closed, but such a quote swallows the empty line that is added here.
    regular, ragged = _parse(text.split("\n", skipped)[-1] + "\n\n", delimiter)
    lines = np.arange(len(regular) + len(ragged)) + skipped + 1
    table = regular.to_pandas().set_axis(np.delete(lines, [row.number - 1 for row in ragged]))
    if table.index[-1] != lines[-1] or table.iloc[-1].ne("").any():
        raise SynmorphError(f"{path}, line {lines[-1]}: a quote is left open. Close every quote.")
    by_width = defaultdict(list)
    for row in ragged:
        by_width[row.actual_columns].append(row)
    parts = [
        _parse("".join(row.text + "\n" for row in rows), delimiter)[0]
        .to_pandas()
        .set_axis([skipped + row.number for row in rows])
        for rows in by_width.values()
    ]
    if parts:
        table = pd.concat([table, *parts]).sort_index().fillna("")
    table = table.set_axis(range(table.shape[1]), axis=1).rename_axis("line")
    return table.apply(lambda cells: _unescape(cells.str.strip()))


def _parse(text: str, delimiter: str) -> tuple[pa.Table, list[csv.InvalidRow]]:
    """Parse CSV text into the rows that are as wide as the first, and the others."""
    if ' "' in text:  # the parser sees a quote only at the very start of a cell
        text = re.sub(rf'(?m)(^|{re.escape(delimiter)}) *("(?:[^"]|"")*+")', r"\1\2", text)
    body, ragged = text.encode(), []

    def set_aside(row: csv.InvalidRow) -> str:
        ragged.append(row)
        return "skip"

    first_row = re.match(r'(?:[^"\n]+|"[^"]*"|")*+', text)  # a quoted cell may run over several lines
    widest = text.count(delimiter, 0, first_row.end() if first_row else 0) + 1
    table = csv.read_csv(
        pa.BufferReader(body),
        # One block and one thread, so that rows have numbers and may be of any length.
        csv.ReadOptions(autogenerate_column_names=True, use_threads=False, block_size=len(body) + 1),
        csv.ParseOptions(
            delimiter=delimiter, newlines_in_values=True, ignore_empty_lines=False, invalid_row_handler=set_aside
        ),
        csv.ConvertOptions(column_types={f"f{place}": pa.large_string() for place in range(widest)}),
    )
    return table, ragged


def _escape(cells: pd.Series) -> pd.Series:
    if pd.api.types.is_numeric_dtype(cells):
        return cells
    text = cells.astype("string").fillna("")
    return text.mask(text.str.match(_FORMULA) & ~text.str.fullmatch(_NUMBER), "'" + text)


def _unescape(cells: pd.Series) -> pd.Series:
    if not cells.str.startswith("'").any():
        return cells
    return cells.str.replace(f"^'({_FORMULA})", r"\1", regex=True)
