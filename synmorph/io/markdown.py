"""Markdown for the cards of datasets and models, in which users' text stays text."""

from collections.abc import Iterable, Sequence


def escaped(value: object) -> str:
    return " ".join(str(value).split()).replace("<", "&lt;").replace("|", "\\|").replace("[", "\\[")


def table(header: Sequence[object], rows: Iterable[Iterable[object]]) -> str:
    return "\n".join(f"| {' | '.join(map(escaped, cells))} |" for cells in (header, ["---"] * len(header), *rows))
