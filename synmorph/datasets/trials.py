"""The trials that a dataset offers: what a detector or a recogniser is to be shown, and the right answer.

Each table has `image_id`, `probe_id`, `label`, `type`, `identity`, `identity_b`, `split` and `group`, which is
the gender unless the user brought a column of that name.
"""

import pandas as pd

from synmorph.datasets.dataset import image_types
from synmorph.datasets.manifest import RECONSTRUCTED

ATTEMPTS = 10  # as in the MAP paper


def single_image_trials(manifest: pd.DataFrame) -> pd.DataFrame:
    """Every image that could be in a document. Generated probes and reconstructions are not; any imported photo is."""
    enrolled = (manifest["role"] == "enrolment") & (manifest["processing"] != RECONSTRUCTED)
    documents = (manifest["kind"] == "photo") | enrolled
    return _documents(manifest[documents]).assign(probe_id=None).reset_index(drop=True)


def without_lone_controls(trials: pd.DataFrame) -> pd.DataFrame:
    """Controls go with `varied` morphs. Beside other morphs alone, being processed would mean bona fide."""
    return trials if (trials["type"] == "varied").any() else trials[trials["type"] != "control"]


def differential_trials(manifest: pd.DataFrame, attempts: int = ATTEMPTS) -> pd.DataFrame:
    """Enrolment images against their own person's probes, and morphs against each parent's.

    `identity` is the probe's person, so for a morph `identity_b` is the other parent. `probe_kind` and `attempt`
    say which probe it is.
    """
    enrolled = manifest[(manifest["role"] == "enrolment") & (manifest["kind"] != "control")]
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
    """Each person's first `attempts` probes, taking the kinds in turn."""
    rows = manifest[manifest["role"] == "probe"].dropna(subset="identity")
    rows = rows.assign(turn=rows.groupby(["identity", "kind"]).cumcount()).sort_values(["turn", "kind"], kind="stable")
    rows = rows.assign(attempt=rows.groupby("identity").cumcount())
    rows = rows[rows["attempt"] < attempts]
    return rows.assign(probe_id=rows["id"], probe_kind=rows["kind"])[["identity", "probe_id", "probe_kind", "attempt"]]


def references(manifest: pd.DataFrame) -> pd.Series:
    """By identity, the id of the one image that stands for the person: the base, or the first enrolment photo."""
    rows = manifest[manifest["kind"].isin(["base", "photo"]) & (manifest["role"] == "enrolment")]
    return rows.dropna(subset="identity").drop_duplicates("identity").set_index("identity")["id"]


def _documents(rows: pd.DataFrame) -> pd.DataFrame:
    named = rows.assign(image_id=rows["id"], type=image_types(rows), group=rows.get("group", rows["gender"]))
    return named[["image_id", "label", "type", "identity", "identity_b", "group", "split"]]
