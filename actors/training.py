"""Train models as Ray tasks: one for each model, or for each candidate of its sweep."""

import json
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress

import pandas as pd
import safetensors.numpy

from synmorph.actors.inputs import InputStore
from synmorph.detectors.detector import SEEN, Examples, selection_key
from synmorph.detectors.model import INFO, WEIGHTS, save_model
from synmorph.detectors.training import jobs
from synmorph.detectors.training.recipe import Recipe
from synmorph.detectors.training.trials import require_both_classes
from synmorph.errors import SynmorphError
from synmorph.io.folder import Folder
from synmorph.runtime.progress import progress, say

WORK = ".training"
WATCH_S = 2


def train_models(store: InputStore, recipes: Mapping[str, Recipe]) -> None:
    """Train each recipe into the folder that is its key, unless that is done. Checkpoints there are resumed from."""
    todo = {location: recipe for location, recipe in recipes.items() if not Folder(location).exists(INFO)}
    for detector in dict.fromkeys(recipe.detector for recipe in todo.values()):
        detector.fetch()
    store.gather([(recipe.detector, recipe.trials) for recipe in todo.values()])

    tasks, planned = [], {}
    for location, recipe in todo.items():
        examples = _examples(store, recipe, recipe.train, "train"), _examples(store, recipe, recipe.dev, "dev")
        for settings, scratch in zip(recipe.detector.candidates(), _scratches(location, recipe), strict=True):
            if not scratch.exists(jobs.RESULT):
                tasks.append((jobs.DetectorSpec(type(recipe.detector), settings), *examples, recipe.seed, scratch))
                planned[scratch.location] = recipe.detector.planned_images

    with _watching(planned):
        for _ in store.pool.map(jobs.fit, tasks):
            pass
    for location, recipe in todo.items():
        _keep_best(location, recipe)


def _scratches(location: str, recipe: Recipe) -> list[Folder]:
    return [Folder(location) / f"{WORK}/{recipe.key}/{place}" for place in range(len(recipe.detector.candidates()))]


def _examples(store: InputStore, recipe: Recipe, trials: pd.DataFrame, split: str) -> Examples:
    inputs, acquired = store.take(recipe.detector, trials)
    if not acquired.all():
        say(f"{(~acquired).sum():,} of {len(trials):,} {split} trials have no usable face, and are left out.")
        require_both_classes(trials[acquired], f"The {split} split", recipe.detector.differential)
    kept = trials[acquired]
    return Examples(inputs, kept["class"].to_numpy(), kept["weight"].to_numpy(), pd.factorize(kept["identity"])[0])


def _keep_best(location: str, recipe: Recipe) -> None:
    detector, scratches = recipe.detector, _scratches(location, recipe)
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
    folder = Folder(location)
    save_model(folder, recipe.name, chosen, safetensors.numpy.load(arrays), record["dev"]["threshold"], record)
    folder.delete(WORK)


@contextmanager
def _watching(planned: Mapping[str, int]) -> Iterator[None]:
    """Show how many images the tasks have seen. A task that stopped early counts in full."""
    scratches = [(Folder(location), images) for location, images in planned.items() if images]

    def seen() -> int:
        return sum(
            images if scratch.exists(jobs.RESULT) else int(scratch.read(SEEN)) if scratch.exists(SEEN) else 0
            for scratch, images in scratches
        )

    def watch(shown: int) -> None:
        with progress("Training", sum(planned.values()), shown) as advance:
            while True:
                last = over.wait(WATCH_S)
                with suppress(OSError):  # the tasks report an outage themselves
                    if (now := seen()) > shown:
                        advance(now - shown)
                        shown = now
                if last:
                    return

    if already := seen():
        say(f"Resuming after {already:,} images.")
    over, watcher = threading.Event(), threading.Thread(target=watch, args=[already], daemon=True)
    if scratches:
        watcher.start()
    try:
        yield
    finally:
        over.set()
        if scratches:
            watcher.join()
