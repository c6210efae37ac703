"""A report's tables: worded for the page and for LaTeX, while the CSV keeps the plain numbers."""

import textwrap
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import pandas as pd

from synmorph.evaluation import wording

Record = Mapping[Any, Any]
NO_VALUE = "\N{EN DASH}"

_LATEX = str.maketrans(
    {mark: f"\\{mark}" for mark in "&%$#_{}"}
    | {mark: f"{{{mark}}}" for mark in "[]*"}  # after a line break, these would be read as its options
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", NO_VALUE: "--", "\n": " ", "\r": " "}
)


def plain(cell: Any) -> str:
    if isinstance(cell, bool):
        return "yes" if cell else "no"
    return f"{cell:.3f}" if isinstance(cell, float) else f"{cell:,}" if isinstance(cell, int) else str(cell)


def whole(number: float) -> str:
    return f"{number:,.0f}"


def significant_digits(number: float) -> str:
    return f"{number:.4g}"


class Cell(NamedTuple):
    text: str
    detail: str = ""
    """A second, smaller line, such as an interval."""


@dataclass(frozen=True)
class Column:
    """If the table has `<key>_low` and `<key>_high`, they are shown under the value as its interval."""

    key: str
    header: str
    show: Callable[[Any], str] = plain
    detail: Callable[[Record], str] | None = None
    starred: str | None = None
    """The key that says whether a cell gets an asterisk."""

    def cell(self, record: Record) -> Cell:
        if pd.isna(value := record.get(self.key)):
            return Cell(NO_VALUE)
        text, ends = self.show(value), [record.get(f"{self.key}_{end}") for end in ("low", "high")]
        text += " *" * bool(self.starred and record[self.starred])
        if self.detail:
            return Cell(text, self.detail(record))
        return Cell(text, "" if pd.isna(ends[0]) else " to ".join(self.show(end).removesuffix("%") for end in ends))


def rate(key: str, header: str) -> Column:
    return Column(key, header, wording.percent)


def with_limits(key: str, value: float | None, interval: Sequence[float] | None) -> dict[str, Any]:
    """Return a figure and the two ends of its interval as the three cells that `Column` reads."""
    low, high = interval or (None, None)
    return {key: value, f"{key}_low": low, f"{key}_high": high}


def difference_cells(key: str, found: Mapping[str, Any] | None) -> dict[str, Any]:
    """Return the cells of a difference that may be missing, or may have no interval."""
    found = found or {}
    limits = with_limits(key, found.get("difference"), found.get("interval"))
    return limits | {f"{key}_significant": found.get("significant")}


def latex(name: str, header: Sequence[str], rows: Sequence[Sequence[Cell]], right: Sequence[bool], caption: str) -> str:
    """Return a `table*` environment that shrinks to the page's width if it must. `right` marks numeric columns."""

    def line(cells: Sequence[Sequence[str]]) -> str:
        stacks = (
            rf"\begin{{tabular}}[t]{{@{{}}{side}@{{}}}}" + r"\\".join(lines) + r"\end{tabular}"
            if lines[1:]
            else lines[0]
            for lines, side in zip(cells, sides, strict=True)
        )
        return " & ".join(stacks) + r" \\"

    def lines_of(cell: Cell) -> list[str]:
        return [cell.text.translate(_LATEX), *[rf"\scriptsize {cell.detail.translate(_LATEX)}"] * bool(cell.detail)]

    sides = ["r" if numeric else "l" for numeric in right]
    return "\n".join(
        [
            r"% Needs \usepackage{booktabs,graphicx}.",
            r"\begin{table*}\centering\small",
            rf"\caption{{{caption.translate(_LATEX)}}}\label{{tab:{name}}}",
            r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            rf"\begin{{tabular}}{{{''.join(sides)}}}",
            r"\toprule",
            line([[part.translate(_LATEX) for part in textwrap.wrap(text, 16) or [""]] for text in header]),
            r"\midrule",
            *(line([lines_of(cell) for cell in row]) for row in rows),
            r"\bottomrule",
            r"\end{tabular}}",
            r"\end{table*}",
            "",
        ]
    )
