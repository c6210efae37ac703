"""The trials that a dataset offers: what a detector or a recogniser is to be shown, and the right answer.

Each table has `image_id`, `probe_id`, `label`, `type`, `identity`, `identity_b`, `split` and `group`, which is
the gender unless the user brought a column of that name.
"""

import pandas as pd

from synmorph.datasets.dataset import image_types
from synmorph.datasets.manifest import RECONSTRUCTED

ATTEMPTS = 10  # as in the MAP paper


def detection_trials(
    manifest: pd.DataFrame, differential: bool, attempts: int = ATTEMPTS, all_photos: bool = False
) -> pd.DataFrame:
    """Return the trials to train or test a detector on, in which nothing but morphing tells the classes apart.

    The bona fides are chosen to be like the manifest's morphs, so leave out any unwanted morphs first.
    """
    if differential:
        trials = differential_trials(manifest, attempts, controls=True)
    else:
        trials = single_image_trials(manifest, all_photos)
    return without_lone_controls(trials).reset_index(drop=True)


def single_image_trials(manifest: pd.DataFrame, all_photos: bool = False) -> pd.DataFrame:
    """Return a trial for each image that could be in a document. Generated probes and reconstructions could not.

    Of imported photos, only those of the same kind as the morphs count, unless `all_photos` is set. Smiling probes
    beside neutral morphs, for example, would let the mouth give the label away.
    """
    is_photo = manifest["kind"] == "photo"
    others = ~is_photo & (manifest["role"] == "enrolment") & (manifest["processing"] != RECONSTRUCTED)
    return trials_of_images(manifest[others | (is_photo if all_photos else _photos_like_the_morphs(manifest))])


def trials_of_images(rows: pd.DataFrame) -> pd.DataFrame:
    """Return a single-image trial for each of the manifest's rows, whatever it shows."""
    return _documents(rows).assign(probe_id=None).reset_index(drop=True)


def without_lone_controls(trials: pd.DataFrame) -> pd.DataFrame:
    """Leave out the controls unless there are `varied` morphs, or being processed would mean being bona fide."""
    return trials if (trials["type"] == "varied").any() else trials[trials["type"] != "control"]


def differential_trials(manifest: pd.DataFrame, attempts: int = ATTEMPTS, controls: bool = False) -> pd.DataFrame:
    """Pair enrolment images with their own person's probes, and morphs with each parent's.

    `identity` is the probe's person, so for a morph `identity_b` is the other parent. `probe_kind` and `attempt`
    say which probe it is. With `controls`, the processed copies of bona fides count as enrolment images too.
    """
    wanted = (manifest["kind"] != "control") | (controls & (manifest["processing"] != RECONSTRUCTED))
    enrolled = manifest[(manifest["role"] == "enrolment") & wanted]
    documents = _documents(enrolled).assign(parent=enrolled["parent_a"])
    morphs = enrolled[enrolled["label"] == "morph"].dropna(subset="identity_b")
    swapped = morphs.assign(identity=morphs["identity_b"], identity_b=morphs["identity"])
    both = pd.concat([documents, _documents(swapped).assign(parent=morphs["parent_b"])]).dropna(subset="identity")
    trials = both.rename_axis("order").reset_index().merge(probes(manifest, attempts), on="identity")

    # A parent image is never a probe. Where a morph was made from one, the enrolment photo takes its turn.
    reused = trials["probe_id"] == trials["parent"]
    trials.loc[reused, "probe_id"] = trials.loc[reused, "identity"].map(references(manifest))
    trials = trials.dropna(subset="probe_id").sort_values("order", kind="stable")
    return trials.drop(columns=["order", "parent"]).reset_index(drop=True)


def probes(manifest: pd.DataFrame, attempts: int) -> pd.DataFrame:
    """Return each person's first `attempts` probes, taking the kinds in turn."""
    rows = manifest[manifest["role"] == "probe"].dropna(subset="identity")
    rows = rows.assign(turn=rows.groupby(["identity", "kind"]).cumcount()).sort_values(["turn", "kind"], kind="stable")
    rows = rows.assign(attempt=rows.groupby("identity").cumcount())
    rows = rows[rows["attempt"] < attempts]
    return rows.assign(probe_id=rows["id"], probe_kind=rows["kind"])[["identity", "probe_id", "probe_kind", "attempt"]]


def references(manifest: pd.DataFrame) -> pd.Series:
    """Return, by identity, the id of the image that stands for the person: the base or the first enrolment photo."""
    rows = manifest[manifest["kind"].isin(["base", "photo"]) & (manifest["role"] == "enrolment")]
    return rows.dropna(subset="identity").drop_duplicates("identity").set_index("identity")["id"]


def _photos_like_the_morphs(manifest: pd.DataFrame) -> pd.Series:
    """Mark the imported photos that are like the morphs: in a medium that morphs have, and posed as their parents are.

    That is a photo that was morphed, or the enrolment photo of someone who was not morphed from probes alone. A
    person's scan is filed as a probe when there is also a digital photo, so their first in each medium counts too.
    """
    photos, morphs = manifest[manifest["kind"] == "photo"], manifest[manifest["label"] == "morph"]
    if (in_medium := photos["medium"].isin(morphs["medium"])).any():
        photos = photos[in_medium]
    is_parent = photos["id"].isin(morphs["parent_a"]) | photos["id"].isin(morphs["parent_b"])
    enrolled, person = photos["role"] == "enrolment", [photos["identity"].fillna(photos["id"]), photos["medium"]]

    def anyone(flags: pd.Series) -> pd.Series:
        return flags.groupby(person, dropna=False).transform("any")

    first_scan = ~anyone(enrolled) & (photos["medium"] != "digital") & (photos.groupby(person).cumcount() == 0)
    only_from_probes = anyone(is_parent) & ~anyone(is_parent & enrolled)
    return manifest["id"].isin(photos["id"][is_parent | ((enrolled | first_scan) & ~only_from_probes)])


def _documents(rows: pd.DataFrame) -> pd.DataFrame:
    named = rows.assign(image_id=rows["id"], type=image_types(rows), group=rows.get("group", rows["gender"]))
    return named[["image_id", "label", "type", "identity", "identity_b", "group", "split"]]
