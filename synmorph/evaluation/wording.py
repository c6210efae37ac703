"""How figures are worded, alike in reports and on the command line. It imports nothing that is slow."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any


def percent(share: float, decimals: int = 1) -> str:
    return f"{100 * share:.{decimals}f}%"


def limit(share: float | str) -> str:
    """Word a round rate, such as 0.001, without trailing zeros."""
    return f"{100 * float(share):g}%"


def points(difference: float) -> str:
    """Word a difference between two rates in percentage points, with its sign."""
    return f"{100 * difference:+z.1f}"


def span(interval: Sequence[float]) -> str:
    return f"{100 * interval[0]:z.1f} to {100 * interval[1]:z.1f}"


def with_interval(share: float, interval: Sequence[float] | None) -> str:
    return percent(share) + (f" (95% interval {span(interval)}%)" if interval else "")


def gap(found: Mapping[str, Any], sign: int = 1) -> str:
    """Word a `difference`, with its interval if it has one. A `sign` of -1 words it the other way round."""
    interval = sorted(sign * end for end in found.get("interval", ()))
    return f"{100 * sign * found['difference']:z.1f} points" + (f" (95% interval {span(interval)})" if interval else "")


def counted(count: int, noun: str, plural: str | None = None) -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def people(count: int) -> str:
    return counted(count, "person", "people")


def listed(names: Iterable[str]) -> str:
    *others, last = names
    return f"{', '.join(others)} and {last}" if others else last


def sample(summary: Mapping[str, Any]) -> str:
    """Word the trials, images and people behind a summary of error rates, as far as they are known."""
    trials, images = summary["counts"], summary["images"]
    nouns = {"bonafide": "bona fide", "morph": "morph"}
    parts = [
        counted(trials[label], f"{noun} {'image' if images == trials else 'trial'}")
        + (f" of {counted(images[label], 'image')}" if images and images != trials else "")
        for label, noun in nouns.items()
    ]
    return " and ".join(parts) + (f", from {people(summary['people'])}" if summary["people"] else "")
