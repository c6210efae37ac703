"""Choose a dataset's trials for training or testing.

Besides the columns of `datasets.trials`, a table has `dataset` (its location), `image` and `probe` (paths), the
HASHES, and a `key` that is the same for trials of the same files.
"""

from collections.abc import Sequence
from typing import Literal

import pandas as pd
from pydantic import PositiveInt

from synmorph.datasets.dataset import Dataset
from synmorph.datasets.manifest import RECONSTRUCTED
from synmorph.datasets.trials import detection_trials, trials_of_images
from synmorph.errors import SynmorphError
from synmorph.io.settings import Names, Section

HASHES = ("image_sha256", "probe_sha256", "parent_a_sha256", "parent_b_sha256")


class Selection(Section):
    """Which of a dataset's trials to use."""

    methods: Names[str] | None = None
    """The morph types. By default all."""
    bonafide: Names[Literal["original", "reconstructed"]] = ("original",)
    """For single-image detectors. A reconstruction is what the generator makes of one real photo."""
    all_photos: bool = False
    """For single-image detectors: whether imported photos of every kind count, such as smiling probes."""
    probes: Names[str] | None = None
    """For differential detectors: the kinds of probe, such as ifgd or frpca. By default all."""
    attempts: PositiveInt = 4
    """The most probes for each person."""


def select(dataset: Dataset, selection: Selection, differential: bool, splits: Sequence[str]) -> pd.DataFrame:
    """Return the dataset's trials in these splits, with their files."""
    manifest = dataset.manifest
    if selection.methods is not None:
        _require(dataset, "morphs", selection.methods, manifest["method"], "Add them with `synmorph build --methods`.")
        manifest = manifest[(manifest["label"] == "bonafide") | manifest["method"].isin(selection.methods)]
    choose = _differential if differential else _single_image
    return with_files(dataset, choose(dataset, manifest[manifest["split"].isin(splits)], selection))


def held_out_images(dataset: Dataset) -> pd.DataFrame:
    """Return a trial for every image of the test split, whatever its role, with enrolment images first."""
    rows = dataset.manifest[dataset.manifest["split"] == "test"]
    return with_files(dataset, trials_of_images(rows.sort_values("role", kind="stable")))


def with_files(dataset: Dataset, trials: pd.DataFrame) -> pd.DataFrame:
    """Add to trials the `dataset`, their files' paths and HASHES, and their `key`."""
    rows = dataset.manifest.set_index("id")
    image, probe = trials["image_id"], trials["probe_id"].astype("str")
    ids = (image, probe, image.map(rows["parent_a"]), image.map(rows["parent_b"]))
    hashes = {column: one.map(rows["sha256"]).astype("str") for column, one in zip(HASHES, ids, strict=True)}
    paths = {"image": image.map(rows["path"]), "probe": probe.map(rows["path"])}
    key = hashes["image_sha256"] + hashes["probe_sha256"].fillna("")
    return trials.assign(dataset=dataset.folder.location, key=key, **paths, **hashes).reset_index(drop=True)


def images_of(trials: pd.DataFrame) -> pd.DataFrame:
    """Return the `id`, `path` and `sha256` of each image or probe in one dataset's trials."""
    columns = ["id", "path", "sha256"]
    both = [trials[[f"{role}_id", role, f"{role}_sha256"]].set_axis(columns, axis=1) for role in ("image", "probe")]
    return pd.concat(both).dropna().drop_duplicates("id")


def require_both_classes(trials: pd.DataFrame, what: str, differential: bool) -> None:
    """Refuse trials that lack bona fides or morphs. `what` names them in the message, as in "The dev split of x"."""
    paired = " with a probe of the same person" if differential else ""
    for label, noun, remedy in (
        ("bonafide", "bona fide image", "It needs more people"),
        ("morph", "morph", "`synmorph build` makes morphs, of two people of one gender and one split"),
    ):
        if not (trials["label"] == label).any():
            raise SynmorphError(f"{what} has no usable {noun}{paired}. {remedy}.")


def count_people(trials: pd.DataFrame) -> int:
    return int(pd.concat([trials["identity"], trials["identity_b"]]).nunique())


def _single_image(dataset: Dataset, rows: pd.DataFrame, selection: Selection) -> pd.DataFrame:
    trials = detection_trials(rows, differential=False, all_photos=selection.all_photos)
    if "original" not in selection.bonafide:
        trials = trials[trials["label"] == "morph"]
    if RECONSTRUCTED not in selection.bonafide:
        return trials
    if not (dataset.manifest["processing"] == RECONSTRUCTED).any():
        raise SynmorphError(
            f"{dataset.folder} has no reconstructed bona fides. `synmorph build --methods mipgan` makes them "
            "from imported photos."
        )
    made = rows[(rows["kind"] == "control") & (rows["processing"] == RECONSTRUCTED)]
    return pd.concat([trials, trials_of_images(made).assign(type=RECONSTRUCTED)])


def _differential(dataset: Dataset, rows: pd.DataFrame, selection: Selection) -> pd.DataFrame:
    kinds = dataset.manifest["kind"][dataset.manifest["role"] == "probe"]
    if kinds.empty:
        raise SynmorphError(
            f"{dataset.folder} has no probes, which a differential detector needs: a second photo of each person, "
            "or IFGD or FRPCA samples."
        )
    if selection.probes is not None:
        _require(dataset, "probes", selection.probes, kinds, "")
        rows = rows[(rows["role"] != "probe") | rows["kind"].isin(selection.probes)]
    return detection_trials(rows, differential=True, attempts=selection.attempts)


def _require(dataset: Dataset, noun: str, wanted: Sequence[str], present: pd.Series, remedy: str) -> None:
    have = sorted(present.dropna().unique())
    if absent := [name for name in wanted if name not in have]:
        has = ", ".join(have) or "none"
        raise SynmorphError(f"{dataset.folder} has no {' or '.join(absent)} {noun}; it has {has}. {remedy}".strip())
