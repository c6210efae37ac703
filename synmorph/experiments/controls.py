"""Checks that a detector's figures come from morphing, and not from something that happens to go with it."""

import io
import itertools
from collections.abc import Sequence

import numpy as np
import pandas as pd
import PIL.Image

from synmorph.arrays import Floats
from synmorph.config.build import Config
from synmorph.detectors.model import load_model
from synmorph.detectors.training.inputs import Located
from synmorph.errors import FailureToAcquire
from synmorph.evaluation.error_rates import error_rates
from synmorph.experiments.results import ResultRow, interval
from synmorph.faces.face import FaceImage
from synmorph.io.folder import Folder
from synmorph.morphing.method import ParentPair
from synmorph.toolkit import Toolkit

SELF_MORPH_PEOPLE = 50
SELF_MORPHS = ("as it is", "with itself", "with another photo")


def file_traits(toolkit: Toolkit, dataset: Folder, paths: Sequence[str]) -> Floats:
    """A row for each file: its size, and then what its header says. An unreadable one has NaN."""
    traits = np.full((len(paths), 6), np.nan)
    for row, path in zip(traits, paths, strict=True):
        try:
            with PIL.Image.open(io.BytesIO(data := dataset.read(path))) as picture:
                kind, metadata = f"{picture.format} {picture.mode}".encode(), repr(picture.info).encode()
                row[:] = len(data), *picture.size, sum(kind), len(metadata), sum(metadata)
        except OSError:
            continue
    return traits


def metadata_rows(train: pd.DataFrame, test: pd.DataFrame, traits: pd.DataFrame, resamples: int) -> list[ResultRow]:
    """How well a forest that never sees a pixel does. `traits` are `file_traits`, indexed by the images' hashes."""
    from sklearn.ensemble import RandomForestClassifier

    train, test = (trials.drop_duplicates("image_sha256") for trials in (train, test))
    known, unknown = (traits.loc[trials["image_sha256"]].to_numpy() for trials in (train, test))
    rows = []
    for name, columns in (("metadata", slice(1, None)), ("file size and metadata", slice(None))):
        forest = RandomForestClassifier(min_samples_leaf=5, class_weight="balanced", random_state=0)
        scores = forest.fit(known[:, columns], train["label"] == "morph").predict_proba(unknown[:, columns])[:, 1]
        summary = error_rates(test.drop(columns="group").assign(score=scores), resamples=resamples, allow_reversed=True)
        rows += [
            {"reads": name, "type": kind} | part["counts"] | interval(part, "auc")
            for kind, part in summary["types"].items()
        ]
    return rows


def kind_rows(scored: pd.DataFrame, resamples: int) -> list[ResultRow]:
    """Whether the scores tell one kind of bona fide from another, such as base images from IFGS ones."""
    bonafide = scored[scored["label"] == "bonafide"].dropna(subset="score")
    rows = []
    for first, second in itertools.combinations(sorted(bonafide["type"].unique()), 2):
        both = bonafide[bonafide["type"].isin([first, second])]
        relabelled = both[["score", "identity"]].assign(label=np.where(both["type"] == second, "morph", "bonafide"))
        summary = error_rates(relabelled, resamples=resamples, allow_reversed=True)
        counts = {"first_trials": summary["counts"]["bonafide"], "second_trials": summary["counts"]["morph"]}
        rows.append({"first": first, "second": second} | counts | interval(summary, "auc"))
    return rows


def self_morph_cases(trials: pd.DataFrame) -> pd.DataFrame:
    """For some people, the ids of a bona fide image, of its probe, and of an `other_id` of the same person."""
    bonafide = trials[trials["label"] == "bonafide"].drop_duplicates("image_id")
    cases = bonafide.assign(other_id=bonafide.groupby("identity")["image_id"].shift(-1)).drop_duplicates("identity")
    return cases.head(SELF_MORPH_PEOPLE)[["image_id", "probe_id", "other_id"]]


def score_self_morphs(
    toolkit: Toolkit, models: Sequence[Folder], dataset: Folder, cases: Sequence[Sequence[Located | None]]
) -> Floats:
    """(models, cases, SELF_MORPHS), with NaN where there is no such image. A case is an image, probe and other."""
    loaded = [load_model(model, toolkit, trusted=True) for model in models]
    scores = np.full((len(models), len(cases), len(SELF_MORPHS)), np.nan)
    for place, case in enumerate(cases):
        try:
            image, probe, other = (one.read(dataset) if one else None for one in case)
            if image is None or (probe is None and loaded[0].differential):
                continue
            morphs = (
                Config().method("ubo").morph(toolkit, [ParentPair(image, mate, 0.5) for mate in (image, other) if mate])
            )
            shown = [image, *(FaceImage(morph.image, toolkit.face_locator.find(morph.image)) for morph in morphs)]
            for model, row in zip(loaded, scores[:, place], strict=True):
                row[: len(shown)] = model.score([model.prepare(one, probe) for one in shown])
        except FailureToAcquire:
            continue
    return scores


def self_morph_rows(scores: Floats, threshold: float) -> list[ResultRow]:
    """From one model's (cases, SELF_MORPHS)."""
    columns = {name: column[~np.isnan(column)] for name, column in zip(SELF_MORPHS, scores.T, strict=True)}
    return [
        {"morphed": name, "people": len(column), "mean_score": float(column.mean()), "threshold": threshold}
        | {"called_morph": int((column >= threshold).sum())}
        for name, column in columns.items()
        if len(column)
    ]
