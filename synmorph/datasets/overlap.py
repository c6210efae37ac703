"""Decide who of a later dataset cannot join the earlier ones in a merge."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from synmorph.arrays import Floats
from synmorph.datasets.look_alikes import compare_faces, exceeds_strangers
from synmorph.errors import SynmorphError

_BORDERS = [(("train", "dev"), ("test",)), (("train",), ("dev",))]
"""The groups of splits between which faces are compared. The first is the one that the leakage guard watches."""


@dataclass(frozen=True)
class People:
    rows: pd.DataFrame
    """The `id`, `sha256`, `identity`, `identity_b` and `split` of each of their images."""
    faces: Mapping[str, Floats]
    """An embedding for each identity that has a usable photo."""

    @property
    def splits(self) -> dict[str, str]:
        placed = self.rows.melt("split", ["identity", "identity_b"]).dropna()
        return dict(zip(placed["value"], placed["split"], strict=True))


def people_to_leave_out(earlier: People, later: People, name: str, generated: bool = False) -> dict[str, str]:
    """Return the later people who would leak between splits, each with the reason. `name` is their dataset's.

    One name for two faces is a mistake, unless they are `generated`: two builds from one seed number people alike.
    """
    before, now = earlier.splits, later.splits
    clashes = later.rows.merge(earlier.rows[["id", "sha256"]], on="id").query("sha256_x != sha256_y")
    if len(nameless := clashes[clashes["identity"].isna()]):
        raise SynmorphError(_name_clash(name, "image", nameless["id"].iloc[0]))
    left_out = dict.fromkeys(
        clashes["identity"], "an earlier dataset has other images of that person under the same ids"
    )
    for person in sorted(now.keys() & before.keys()):
        both = [people.faces[person][None] for people in (earlier, later) if person in people.faces]
        if not generated and len(both) == 2 and not compare_faces(*both).matches:
            raise SynmorphError(_name_clash(name, "person", person))
        if now[person] != before[person]:
            left_out[person] = f"an earlier dataset has that person in {before[person]}, not in {now[person]}"
    new = [person for person in later.faces if person not in before and person not in left_out]
    for border in _BORDERS:
        left_out |= _look_alikes(earlier, before, later, now, [one for one in new if one not in left_out], border)
    return left_out


def _look_alikes(
    earlier: People,
    before: Mapping[str, str],
    later: People,
    now: Mapping[str, str],
    people: list[str],
    border: tuple[tuple[str, ...], tuple[str, ...]],
) -> dict[str, str]:
    """Leave out the worst offenders, until matches across the border are no commoner than among real strangers."""
    counts: dict[str, tuple[int, int, int]] = {}  # pairs, matches, and matches close enough to be one person
    sides = [[person for person in people if now[person] in own] for own in border]
    for ours, other in zip(sides, border[::-1], strict=True):
        theirs = np.array([face for person, face in earlier.faces.items() if before[person] in other])
        found = compare_faces(np.array([later.faces[person] for person in ours]), theirs)
        for person, matches in zip(ours, found.first.tolist(), strict=True):
            same = compare_faces(later.faces[person][None], theirs).same_person if matches and found.same_person else 0
            counts[person] = len(theirs), matches, same
    left_out: dict[str, str] = {}
    for group in (*sides, list(counts)):  # each direction, and then both together
        group = sorted(
            set(group) - left_out.keys(), key=lambda person: (-counts[person][2], -counts[person][1], person)
        )
        totals = np.array([(0, 0, 0), *map(counts.__getitem__, group)]).sum(0)
        for person in group:
            if not exceeds_strangers(*totals.tolist()):
                break
            totals -= counts[person]
            left_out[person] = f"looks like {counts[person][1]} of the earlier people outside {now[person]}"
    return left_out


def _name_clash(dataset: str, noun: str, name: str) -> str:
    return f"In {dataset}, {name} is another {noun} than in an earlier dataset. Import it again with another --source."
