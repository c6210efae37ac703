"""Score the test sets again after each degradation of their document photos."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import safetensors.numpy

from synmorph.arrays import Floats
from synmorph.datasets.integrity import read_checked_image
from synmorph.detectors.detector import pack
from synmorph.detectors.model import PortableModel, load_model
from synmorph.detectors.training.input_store import InputStore
from synmorph.detectors.training.inputs import Located
from synmorph.errors import FailureToAcquire
from synmorph.experiments.degradations import Condition
from synmorph.experiments.grid import Outcome, scores_file
from synmorph.faces.face import FaceImage
from synmorph.io.folder import Folder
from synmorph.runtime.progress import progress
from synmorph.runtime.seeds import derive_rng
from synmorph.toolkit import Toolkit

IMAGES_IN_A_TASK = 16


@dataclass(frozen=True)
class Degraded:
    """One model's scores for a test set's trials under one condition."""

    outcome: Outcome
    condition: Condition
    scores: Floats


class Document(NamedTuple):
    path: str
    sha256: str
    probes: dict[int, Located | None]
    """By the number of each of its trials. A single-image trial has no probe."""


def run_robustness(
    store: InputStore, conditions: Sequence[Condition], outcomes: Sequence[Outcome], models: Folder
) -> list[Degraded]:
    """Each condition's scores are kept in their model's folder as soon as they are whole, so a second run resumes."""
    alike = defaultdict(list)  # models that are shown the same trials
    for outcome in outcomes:
        if outcome.model and not outcome.cell.is_shuffled and conditions:
            alike[outcome.cell.test, outcome.cell.is_differential].append(outcome)

    def file(outcome: Outcome, condition: Condition) -> str:
        return f"{outcome.cell.folder}/{scores_file(outcome.cell.trials, str(condition))}"

    queues, images = [], 0
    for group in alike.values():
        documents, dataset = _documents(store, group[0]), group[0].cell.dataset.folder
        chunks = [documents[start : start + IMAGES_IN_A_TASK] for start in range(0, len(documents), IMAGES_IN_A_TASK)]
        for condition in conditions:
            if lacking := [outcome for outcome in group if not models.exists(file(outcome, condition))]:
                tasks = [([outcome.model for outcome in lacking], dataset, condition, chunk) for chunk in chunks]
                queues.append((lacking, condition, chunks, store.executor.map(score_degraded, tasks)))
                images += len(documents)
    with progress("Scoring degraded images", images) as advance:
        for lacking, condition, chunks, results in queues:
            scores = np.full((len(lacking), len(lacking[0].scored)), np.nan)
            for place, (trials, found) in results:
                scores[:, trials] = found
                advance(len(chunks[place]))
            for outcome, own in zip(lacking, scores, strict=True):
                models.write(file(outcome, condition), pack({"scores": own}))
    return [
        Degraded(outcome, condition, safetensors.numpy.load(models.read(file(outcome, condition)))["scores"])
        for group in alike.values()
        for outcome in group
        for condition in conditions
    ]


def score_degraded(
    toolkit: Toolkit,
    models: Sequence[PortableModel],
    dataset: Folder,
    condition: Condition,
    documents: Sequence[Document],
) -> tuple[list[int], Floats]:
    """Return the numbers of the documents' trials, and their scores as (models, trials) with NaN for a failure."""
    loaded = [toolkit.once(load_model, model, toolkit) for model in models]
    trials = [trial for document in documents for trial in document.probes]
    prepared: list[dict[int, object]] = [{} for _ in loaded]
    for path, sha256, probes in documents:
        image = condition.apply(read_checked_image(dataset, path, sha256), derive_rng("degradation", sha256))
        try:  # a real system would not have the landmarks of the original either
            face = FaceImage(image, toolkit.face_locator.find(image))
        except FailureToAcquire:
            continue
        for trial, located in probes.items():
            probe = located.read(dataset) if located else None
            for model, own in zip(loaded, prepared, strict=True):
                with suppress(FailureToAcquire):
                    own[trials.index(trial)] = model.prepare(face, probe)
    scores = np.full((len(models), len(trials)), np.nan)
    for model, own, row in zip(loaded, prepared, scores, strict=True):
        row[list(own)] = model.score(list(own.values()))
    return trials, scores


def _documents(store: InputStore, outcome: Outcome) -> list[Document]:
    """List each document photo once, with its trials. A trial whose probe shows no usable face is left out."""
    cell, documents = outcome.cell, dict[str, Document]()
    located = store.locate(cell.dataset.folder, cell.trials) if cell.is_differential else {}
    for trial, (path, sha256, probe) in enumerate(cell.trials[["image", "image_sha256", "probe_id"]].to_numpy()):
        if probe in located or not cell.is_differential:
            documents.setdefault(path, Document(path, sha256, {})).probes[trial] = located.get(probe)
    return list(documents.values())
