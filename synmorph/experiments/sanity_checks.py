"""Sanity checks: do a detector's figures come from morphing, or from something that happens to go with it?"""

import io
import itertools
from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import pandas as pd
import PIL.Image

from synmorph.arrays import Floats
from synmorph.config.build import Config
from synmorph.detectors.model import PortableModel, load_model
from synmorph.detectors.training.input_store import InputStore
from synmorph.detectors.training.inputs import Located
from synmorph.errors import FailureToAcquire
from synmorph.evaluation.error_rates import error_rates
from synmorph.experiments.config import Experiment
from synmorph.experiments.grid import Outcome
from synmorph.experiments.results import ResultRow, interval
from synmorph.faces.face import FaceImage
from synmorph.io.folder import Folder
from synmorph.morphing.method import ParentPair
from synmorph.runtime.executor import Executor, Resource
from synmorph.runtime.progress import progress
from synmorph.toolkit import Toolkit

SELF_MORPH_PEOPLE = 50
SELF_MORPHS = ("as it is", "with itself", "with another photo")
FILES_IN_A_TASK = 256


def run_sanity_checks(
    store: InputStore, experiment: Experiment, outcomes: Sequence[Outcome]
) -> dict[str, list[ResultRow]]:
    """Return the rows of each check that the experiment asks for. A model with shuffled labels is a check itself."""
    checked, resamples = [one for one in outcomes if not one.cell.is_shuffled], experiment.resamples
    checks = {
        "metadata": lambda: _check_metadata(store.executor, checked, resamples),
        "self_morph": lambda: _check_self_morphs(store, checked),
        "kinds": lambda: [one.cell.names | row for one in checked for row in kind_rows(one.scored, resamples)],
    }
    return {name: checks[name]() for name in experiment.controls}


def _check_metadata(executor: Executor, outcomes: Sequence[Outcome], resamples: int) -> list[ResultRow]:
    sets: dict[tuple[str | None, str], tuple[pd.DataFrame, pd.DataFrame]] = {}
    for cell in (outcome.cell for outcome in outcomes):
        if cell.recipe and cell.recipe.detector.learns:
            sets.setdefault((cell.training, cell.test), (cell.recipe.train, cell.trials))
    if not sets:
        return []
    images = pd.concat(itertools.chain(*sets.values())).drop_duplicates("image_sha256")
    chunks = [
        (Folder(str(location)), rows[start : start + FILES_IN_A_TASK])
        for location, rows in images.groupby("dataset")
        for start in range(0, len(rows), FILES_IN_A_TASK)
    ]
    found = executor.map(file_traits, [(folder, rows["image"].tolist()) for folder, rows in chunks], Resource.CORE)
    traits = pd.concat(pd.DataFrame(values, chunks[place][1]["image_sha256"]) for place, values in found)
    return [
        {"training": training, "test": test} | row
        for (training, test), trials in sets.items()
        for row in metadata_rows(*trials, traits, resamples)
    ]


def _check_self_morphs(store: InputStore, outcomes: Sequence[Outcome]) -> list[ResultRow]:
    alike = defaultdict(list)  # models that are shown the same morphs
    for outcome in outcomes:
        if outcome.model:
            alike[outcome.cell.test, outcome.cell.is_differential].append(outcome)
    groups, tasks = list(alike.values()), []
    for group in groups:
        trials, dataset = group[0].cell.trials, group[0].cell.dataset.folder
        located = store.locate(dataset, trials[trials["label"] == "bonafide"])
        cases = [[located.get(key) for key in case] for case in self_morph_cases(trials).to_numpy()]
        tasks.append(([outcome.model for outcome in group], dataset, cases))
    scores = {}
    with progress("Morphing people with themselves", len(tasks)) as advance:
        for place, found in store.executor.map(score_self_morphs, tasks):
            scores[place] = found
            advance(1)
    return [
        outcome.cell.names | row
        for place, group in enumerate(groups)
        for outcome, own in zip(group, scores[place], strict=True)
        for row in self_morph_rows(own, outcome.threshold)
    ]


def file_traits(toolkit: Toolkit, dataset: Folder, paths: Sequence[str]) -> Floats:
    """Return a row for each file with its size and then what its header says, or NaN if it cannot be read."""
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
    """Measure a random forest that never sees a pixel. `traits` are `file_traits`, indexed by the images' hashes."""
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
    """Measure how well the scores tell one kind of bona fide from another, such as base images from IFGS ones."""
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
    """Choose, for some people, a bona fide image, its probe, and another image of the same person."""
    bonafide = trials[trials["label"] == "bonafide"].drop_duplicates("image_id")
    cases = bonafide.assign(other_id=bonafide.groupby("identity")["image_id"].shift(-1)).drop_duplicates("identity")
    return cases.head(SELF_MORPH_PEOPLE)[["image_id", "probe_id", "other_id"]]


def score_self_morphs(
    toolkit: Toolkit, models: Sequence[PortableModel], dataset: Folder, cases: Sequence[Sequence[Located | None]]
) -> Floats:
    """Return scores as (models, cases, SELF_MORPHS), with NaN where `self_morph_cases` lacks an image."""
    loaded = [load_model(model, toolkit) for model in models]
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


def self_morph_rows(scores: Floats, threshold: float | None) -> list[ResultRow]:
    """Summarise one model's scores, which are (cases, SELF_MORPHS)."""
    columns = {name: column[~np.isnan(column)] for name, column in zip(SELF_MORPHS, scores.T, strict=True)}
    return [
        {"morphed": name, "people": len(column), "mean_score": float(column.mean()), "threshold": threshold}
        | {"called_morph": int((column >= threshold).sum())}
        for name, column in columns.items()
        if len(column)
    ]
