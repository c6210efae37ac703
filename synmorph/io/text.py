"""Text files that users bring. Apart from `tables`, so that reading one need not import pandas."""

from pathlib import Path

from synmorph.errors import SynmorphError

MISSING = frozenset({"", "-", "na", "n/a", "#n/a", "<na>", "nan", "-nan", "null", "none"})
"""How people and programs write that there is no value, in lower case."""


def read_text(path: str | Path, megabytes: int = 1000) -> str:
    """A UTF-8 file, without its byte order mark and with `\\n` for every line ending."""
    try:
        if Path(path).stat().st_size > megabytes * 1e6:
            raise SynmorphError(f"{path} is larger than {megabytes:,} MB, the limit for such a file.")
        return Path(path).read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise SynmorphError(f"{path} is not UTF-8 text. Save it as UTF-8 (in a spreadsheet, 'CSV UTF-8').") from None
    except OSError as error:
        raise SynmorphError(f"{path} cannot be read: {error.strerror}.") from None
