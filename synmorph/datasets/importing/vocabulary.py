"""The words that people use for splits, genders, media and roles, in tables and in the names of folders."""

import re
from collections.abc import Mapping

import pandas as pd

from synmorph.datasets.importing.sources import ORIGINAL, ORIGINAL_SHA256
from synmorph.datasets.manifest import COLUMNS
from synmorph.io import tables

Record = dict[str, str | None]


def _spellings(**meanings: str) -> dict[str, str]:
    return {word: meaning for meaning, words in meanings.items() for word in [meaning, *words.split()]}


SPLITS = _spellings(train="training", dev="val valid validation development", test="testing eval evaluation")
ROLES = _spellings(enrolment="enrollment enrol enroll reference references", probe="probes")
GENDERS = _spellings(
    female="f w woman women females weiblich femme",
    male="m man men males männlich homme",
    nonbinary="nb",
    other="x d diverse divers",
)
PRINT_SCAN = re.compile(r"print(ed)?\W?_?(and|&)?[\W_]?scan(ned|s)?|(?<![a-z])p[&_-]?s[_-]?\d*(dpi)?(?![a-z])", re.I)
SCAN = re.compile(rf"{PRINT_SCAN.pattern}|(?<![a-z])(scan(ned|s)?|printed)(?![a-z])", re.I)

_NOT_KNOWN = ("unknown", "unspecified", "undisclosed", "u", "?", "prefernottosay")
_RESERVED = (*COLUMNS, ORIGINAL, ORIGINAL_SHA256, "type", "extra")


def to_records(table: pd.DataFrame) -> list[Record]:
    """Turn a user's table into records, with None for empty cells, and with genders and splits in our spelling."""
    table = table.copy()
    if "gender" in table:
        table["gender"] = translate(table, "gender", GENDERS)
    if "split" in table:
        table["split"] = translate(table, "split", SPLITS)
    if "group" in table:
        table["group"] = tables.fold_spellings(table["group"])
    return [{str(name): cell or None for name, cell in record.items()} for record in table.to_dict("records")]


def translate(table: pd.DataFrame, column: str, meanings: Mapping[str, str]) -> pd.Series:
    """Give a column in our spelling, with "" where nothing is known. A word that is not in `meanings` is refused."""
    words = table[column].str.lower().str.replace(r"[\s_-]", "", regex=True)
    found = words.map(meanings).mask(tables.missing(table[column]) | words.isin(_NOT_KNOWN), "")
    *others, last = dict.fromkeys(meanings.values())
    tables.refuse(table, column, found.isna(), f"is not {', '.join(others)} or {last}. Correct it, or empty it.")
    return found


def media(table: pd.DataFrame) -> pd.Series:
    """Give the `medium` column as `digital` and `print-scan`. An empty cell is digital."""
    cells = table["medium"].str.lower()
    scanned = cells.map(lambda cell: bool(SCAN.match(cell)))
    known = scanned | tables.missing(cells) | (cells == "digital")
    tables.refuse(table, "medium", ~known, "is not digital or print-scan.")
    return scanned.map({True: "print-scan", False: "digital"})


def extras(record: Record) -> Record:
    """Give the columns that the user brought, renamed where the manifest has one of that name."""
    return {f"user_{name}" if name in _RESERVED else name: cell for name, cell in record.items()}
