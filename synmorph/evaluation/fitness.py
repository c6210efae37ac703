"""Judge whether a dataset is fit to train a detector on, and say why."""

from collections.abc import Iterator, Mapping
from typing import Any

import pandas as pd

from synmorph.datasets.manifest import SPLITS
from synmorph.evaluation import wording

MIN_PEOPLE = 20  # in the training and the test split; under that, no test can bound an error rate below 14%
MAX_FAILURES = 0.05
MAX_LOOKALIKES = 10  # times the threshold's false match rate
MIN_MATED = 0.8
BLUNT_AUDIT = 0.7  # the AUC that chance can reach in the shortcut audit

VERDICTS = {
    "no": "The dataset is not fit to train on.",
    "trial run": "The dataset is fit for a trial run, but not for results.",
    "with reservations": "The dataset is fit to train on, with reservations.",
    "yes": "The dataset is fit to train on.",
}
"""From the worst to the best."""


def fitness(manifest: pd.DataFrame, summary: Mapping[str, Any]) -> dict[str, Any]:
    """Return the `verdict`, a key of VERDICTS, and its `reasons`. `summary` holds the report's other figures."""
    findings = [*_splits(manifest), *_shortcuts(summary["shortcuts"]), *_faces(summary)]
    findings.sort(key=lambda finding: list(VERDICTS).index(finding[0]))
    return {"verdict": findings[0][0], "reasons": [reason for _, reason in findings]}


def _splits(manifest: pd.DataFrame) -> Iterator[tuple[str, str]]:
    members = (
        manifest.melt("split", ["identity", "identity_b"], value_name="person")
        .dropna()
        .drop_duplicates(["split", "person"])
    )
    leaked = members["person"][members["person"].duplicated()].nunique()
    if leaked:
        yield "no", f"More than one split holds {wording.people(leaked)}, which would flatter every test."
    lacking = {
        split: " and no ".join(
            noun for label, noun in (("bonafide", "bona fides"), ("morph", "morphs")) if label not in labels
        )
        for split in SPLITS
        if len(labels := set(manifest["label"][manifest["split"] == split])) < 2
    }
    for split, absent in lacking.items():
        yield "with reservations" if split == "test" else "no", f"The {split} split has no {absent}."
    people = members["split"].value_counts()
    if small := [split for split in ("train", "test") if 0 < people.get(split, 0) < MIN_PEOPLE]:
        sizes = wording.listed(f"{wording.people(people[split])} in the {split} split" for split in small)
        yield "trial run", f"It has only {sizes}, and error rates need at least {MIN_PEOPLE} to mean much."
    if members.empty:
        yield "with reservations", "It names nobody, so synmorph cannot check that the splits share no person."
    elif not (leaked or lacking):
        yield "yes", "Every split has both classes, and no person is in two."


def _shortcuts(found: Mapping[str, Mapping[str, Any]]) -> Iterator[tuple[str, str]]:
    leaky = {kind: own["leaks"] for kind, own in found.items() if own.get("leaks")}
    for kind, leaks in leaky.items():
        reason = f"{kind} morphs can be told by {wording.listed(leaks)} alone, which is a shortcut."
        yield "no" if len(leaky) == len(found) else "with reservations", reason
    if skipped := [kind for kind, own in found.items() if "not_audited" in own]:
        yield "with reservations", f"There are too few people to audit {wording.listed(skipped)} for shortcuts."
    if clean := [kind for kind, own in found.items() if own.get("leaks") == []]:
        blunt = max(limit for kind in clean for limit in found[kind]["chance"].values()) > BLUNT_AUDIT
        but = ", though so small a sample would show only a strong one" * blunt
        yield "yes", f"No shortcut was found in {wording.listed(clean)}{but}."


def _faces(summary: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    if (failed := len(summary["failures"]) / summary["images"]) > MAX_FAILURES:
        yield "with reservations", f"{wording.percent(failed)} of the images show no usable face."
    for name, own in summary["recognisers"].items():
        mated, strangers = own["mated"], own["non_mated"]
        if mated["pairs"] and mated["match_rate"] < MIN_MATED:
            yield (
                "with reservations",
                f"On {name}, only {wording.percent(mated['match_rate'])} of probes match their person.",
            )
        rate, fmr = strangers["match_rate"] or 0, own["threshold"]["fmr"]  # a user's threshold may state none
        if fmr and rate > MAX_LOOKALIKES * fmr and rate * strangers["pairs"] > 5:  # fewer may be chance
            yield "with reservations", f"On {name}, {wording.percent(rate)} of pairs of different people match."
