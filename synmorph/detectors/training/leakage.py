"""Refuse to train on anyone or anything that is also tested on."""

from collections.abc import Collection
from itertools import product
from typing import Literal

import numpy as np
import pandas as pd

from synmorph.arrays import Floats
from synmorph.datasets.features import embedding, gather_features
from synmorph.datasets.look_alikes import RECOGNISER, compare_faces, exceeds_strangers
from synmorph.errors import SynmorphError
from synmorph.io.folder import Folder
from synmorph.runtime.executor import Executor
from synmorph.toolkit import Toolkit

Overlap = Literal["identity", "parent", "image", "face"]

_NOUNS = {
    "identity": "identities",
    "parent": "parent images",
    "image": "identical images",
    "face": "pairs of people with other names whose faces match, which is more than strangers show",
}
_GENERATED = ("base", "ifgs")


class FaceGuard:
    """Finds people who have one name in training and another in the test. It embeds one photo of each person, once."""

    def __init__(self, executor: Executor) -> None:
        self._executor, self._toolkit = executor, Toolkit()
        self._embeddings: dict[str, Floats | None] = {}  # by image hash, with None for a failure to acquire

    def look_alikes(self, training: pd.DataFrame, test: pd.DataFrame) -> int:
        """Return how many pairs of a training and a test person match, or 0 if strangers would match as often.

        The people of one generated set are not compared with each other, because its own rule kept them apart.
        """
        (names, images, _), tested = _contents(training), _people(test)
        tested = tested[~tested["identity"].isin(names) & ~tested["sha256"].isin(images)]  # those are counted already
        origins = ["dataset", "generated_set"]
        found = [
            compare_faces(self._faces(first), self._faces(second))
            for (origin, first), (other, second) in product(_people(training).groupby(origins), tested.groupby(origins))
            if origin != other or not origin[1]
        ]
        # Pooled, small sets give enough pairs to judge. One by one, a large set of strangers cannot hide another.
        pairs, matches = sum(one.pairs for one in found), sum(one.matches for one in found)
        return matches if found and (exceeds_strangers(pairs, matches) or any(one.excessive for one in found)) else 0

    def _faces(self, people: pd.DataFrame) -> Floats:
        if len(new := people[[sha256 not in self._embeddings for sha256 in people["sha256"]]]):
            folder, features = Folder(new["dataset"].iloc[0]), [embedding(RECOGNISER)]
            found = gather_features(self._executor, folder, new, features, self._toolkit)[0][RECOGNISER]
            self._embeddings |= {sha256: found.get(key) for key, sha256 in zip(new["id"], new["sha256"], strict=True)}
        return np.array([face for face in map(self._embeddings.get, people["sha256"]) if face is not None])


def check_overlap(
    training: pd.DataFrame,
    test: pd.DataFrame,
    stated: Collection[Overlap],
    names: str,
    remedy: str,
    faces: FaceGuard | None = None,
) -> dict[Overlap, int]:
    """Return how much two tables of trials share. Any overlap that is not `stated` is an error.

    Images and parents are compared by their files' hashes, so a copy under another name or identity is found. Faces
    are compared only if `faces` is given, since that may need workers. `names` is the subject of the error's sentence,
    and `remedy` holds `{}` for the kinds of overlap to state.
    """
    (people, images, parents), (test_people, test_images, test_parents) = _contents(training), _contents(test)
    sizes: dict[Overlap, int] = {
        "identity": len(people & test_people),
        "parent": len(parents & (test_parents | test_images) | images & test_parents),
        "image": len(images & test_images),
        "face": faces.look_alikes(training, test) if faces else 0,
    }
    counts = {kind: size for kind, size in sizes.items() if size}
    if unstated := [kind for kind in counts if kind not in stated]:
        found = ", ".join(f"{_NOUNS[kind]}: {counts[kind]:,}" for kind in unstated)
        example = f", such as {min(people & test_people)}" if "identity" in unstated else ""
        merge = " `synmorph merge` joins datasets without their look-alikes." if "face" in unstated else ""
        raise SynmorphError(
            f"{names} overlap ({found}{example}), which would flatter the results.{merge} "
            f"If that is meant, {remedy.replace('{}', ','.join(counts))}."
        )
    return counts


def _contents(trials: pd.DataFrame) -> list[set[str]]:
    """Return the trials' identities, the hashes of their images and probes, and the hashes of their parent images."""
    pairs = (["identity", "identity_b"], ["image_sha256", "probe_sha256"], ["parent_a_sha256", "parent_b_sha256"])
    return [{value for column in pair for value in trials[column].dropna().unique()} for pair in pairs]


def _people(trials: pd.DataFrame) -> pd.DataFrame:
    """Return one bona fide image of each person, their original if possible. An unnamed image counts as a person.

    `generated_set` is the generator and seed that start a generated person's name, and is empty for anyone else.
    """
    rows = trials[trials["label"] == "bonafide"].rename(columns={"image_id": "id", "image": "path"})
    rows = rows.sort_values("type", key=lambda types: ~types.isin(["base", "photo"]), kind="stable")
    rows = rows.assign(sha256=rows["image_sha256"], identity=rows["identity"].fillna(rows["image_sha256"]))
    rows = rows.drop_duplicates(["dataset", "identity"])
    prefixes = rows["identity"].astype("str").str.replace(r"-[^-]*$", "", regex=True)
    rows = rows.assign(generated_set=prefixes.where(rows["type"].isin(_GENERATED), ""))
    return rows[["dataset", "generated_set", "identity", "id", "path", "sha256"]]
