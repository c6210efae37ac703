"""Choose among a sweep's trained candidates on the dev split, and save the best as the model."""

import json
from collections.abc import Sequence

import safetensors.numpy

from synmorph.detectors.detector import selection_key
from synmorph.detectors.model import WEIGHTS, save_model
from synmorph.detectors.training import jobs
from synmorph.detectors.training.recipe import Recipe
from synmorph.errors import SynmorphError
from synmorph.io.folder import Folder


def save_best_candidate(folder: Folder, recipe: Recipe, scratches: Sequence[Folder]) -> None:
    """Write the model into `folder`. `scratches` hold the results of `jobs.fit`, in the order of the candidates."""
    detector = recipe.detector
    candidates, results = detector.candidates(), [json.loads(scratch.read(jobs.RESULT)) for scratch in scratches]
    if not (finished := [place for place, result in enumerate(results) if "error" not in result]):
        raise SynmorphError(results[0]["error"])
    best = max(finished, key=lambda place: selection_key(results[place]["dev"]))
    record = {"recipe": recipe.key, "seed": recipe.seed, "data": recipe.counts(), **recipe.notes, **results[best]}
    if len(candidates) > 1:
        swept = {key for key, value in detector.settings if value != getattr(candidates[0], key)}
        record["sweep"] = [
            settings.model_dump(mode="json", include=swept) | result.get("dev", result)
            for settings, result in zip(candidates, results, strict=True)
        ]
    chosen, arrays = type(detector)(detector.toolkit, candidates[best]), scratches[best].read(WEIGHTS)
    save_model(folder, recipe.name, chosen, safetensors.numpy.load(arrays), record["dev"]["threshold"], record)
