"""Refuse to train on anyone or anything that is also tested on."""

from collections.abc import Collection
from typing import Literal

import pandas as pd

from synmorph.errors import SynmorphError

Overlap = Literal["identity", "parent", "image"]

_NOUNS = {"identity": "identities", "parent": "parent images", "image": "identical images"}


def check_overlap(
    training: pd.DataFrame, test: pd.DataFrame, stated: Collection[Overlap], names: str, remedy: str
) -> dict[Overlap, int]:
    """How much the two tables of trials share. Any overlap that is not `stated` is an error.

    Images and parents are compared by their files' hashes, so a copy under another name or identity is found.
    `remedy` holds `{}` for the kinds of overlap to state.
    """
    (people, images, parents), (test_people, test_images, test_parents) = _contents(training), _contents(test)
    shared: dict[Overlap, set[str]] = {
        "identity": people & test_people,
        "parent": parents & (test_parents | test_images) | images & test_parents,
        "image": images & test_images,
    }
    counts = {kind: len(found) for kind, found in shared.items() if found}
    if unstated := [kind for kind in counts if kind not in stated]:
        found = ", ".join(f"{_NOUNS[kind]}: {counts[kind]:,}" for kind in unstated)
        example = f", such as {min(shared['identity'])}" if "identity" in unstated else ""
        raise SynmorphError(
            f"{names} overlap ({found}{example}), which would flatter the results. "
            f"If that is meant, {remedy.replace('{}', ','.join(counts))}."
        )
    return counts


def _contents(trials: pd.DataFrame) -> list[set[str]]:
    pairs = (["identity", "identity_b"], ["image_sha256", "probe_sha256"], ["parent_a_sha256", "parent_b_sha256"])
    return [{value for column in pair for value in trials[column].dropna().unique()} for pair in pairs]
