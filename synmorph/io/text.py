"""Read the text files that users bring. This module is apart from `tables` so that it need not import pandas."""

import logging
import os
from pathlib import Path

from synmorph.errors import SynmorphError

MISSING = frozenset({"", "-", "na", "n/a", "#n/a", "<na>", "nan", "-nan", "null", "none"})
"""How people and programs write that there is no value, in lower case."""

logging.getLogger("bs4.dammit").setLevel(logging.ERROR)  # it warns of lost characters even for an empty file


def read_bytes(path: str | Path, megabytes: int = 1000) -> bytes:
    """Read a whole file, or say why it cannot be read."""
    try:
        if Path(path).stat().st_size > megabytes * 1e6:
            raise SynmorphError(f"{path} is larger than {megabytes:,} MB, the limit for such a file.")
        return Path(path).read_bytes()
    except OSError as error:
        raise SynmorphError(f"{path} cannot be read: {error.strerror}.") from None


def read_text(path: str | Path, megabytes: int = 1000) -> str:
    """Read a file in UTF-8, Windows-1252, or UTF-16 with a byte order mark. Every line ending becomes `\\n`."""
    from bs4.dammit import UnicodeDammit  # slow to import

    # It tries the byte order mark and then these, in order, so valid UTF-8 is never taken for anything else.
    decoded = UnicodeDammit(read_bytes(path, megabytes), user_encodings=["utf-8", "windows-1252"])
    text = decoded.unicode_markup or ""
    if "\0" in text or (text and decoded.contains_replacement_characters):
        raise SynmorphError(f"{path} is not a text file. Save it as UTF-8 (in a spreadsheet, 'CSV UTF-8').")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def printable(path: str | os.PathLike[str]) -> str:
    """A path as text that can be stored and printed. A byte that is not UTF-8 is spelled out, as in `Jos\\xe9`."""
    return os.fsencode(path).decode(errors="backslashreplace")
