"""Keep `dataset.json`'s count of the files that an import left out.

A file that failed is counted as `<original>: <reason>`. One that the layout has no place for is named on the screen
and counted under its reason alone, since it may belong to somebody who is not meant to be in the dataset.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping

from synmorph.datasets.importing.sources import ORIGINAL
from synmorph.datasets.info import DatasetInfo
from synmorph.datasets.manifest import ManifestRow
from synmorph.runtime.progress import say

NAMED = 20  # files for each reason


def announce(left_out: Mapping[str, str]) -> Counter[str]:
    """Name the files that are left out, which are given with their reasons, and count them by reason."""
    by_reason = defaultdict(list)
    for name, reason in left_out.items():
        by_reason[reason].append(name)
    for reason, names in by_reason.items():
        for name in names[:NAMED]:
            say(f"Left out: {name}: {reason}")
        for folder, count in Counter(name.rpartition("/")[0] for name in names[NAMED:]).most_common(NAMED):
            say(f"Left out: {count:,} more files in {folder or '.'}/: {reason}")
        if len(names) > NAMED:
            say(f"Left out: {len(names):,} files in all: {reason}")
    return Counter(left_out.values())


def after_import(old: Mapping[str, int], tried: Collection[str], new: Mapping[str, int]) -> dict[str, int]:
    """Replace what was recorded about the files that an import `tried`, and about the layout, by what it found."""

    def is_settled(entry: str) -> bool:
        names = [entry[: colon.start()] for colon in re.finditer(": ", entry)]
        return not names or any(name in tried for name in names)

    return dict(sorted({**{entry: count for entry, count in old.items() if not is_settled(entry)}, **new}.items()))


def forget_rejections(info: DatasetInfo, rows: Iterable[ManifestRow]) -> None:
    """Drop the entries that name the people or the original files of rows that are being removed."""
    imported, names = [row for row in rows if row.extra.get(ORIGINAL)], set()
    for row in imported:
        names |= {str(row.extra[ORIGINAL]), (row.identity or row.id).removeprefix(f"{row.source}-")}
    if names:
        named = re.compile(rf"(?<![^\W_])(?:{'|'.join(map(re.escape, names))})(?![^\W_])")
        info.rejections = {entry: count for entry, count in info.rejections.items() if not named.search(entry)}
    for member in info.members:
        forget_rejections(member, imported)
