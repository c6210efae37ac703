"""Train models on workers: one task for each model, or for each candidate of its sweep."""

import threading
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from itertools import chain

import pandas as pd

from synmorph.detectors.detector import SEEN, Examples
from synmorph.detectors.model import INFO, read_model_info
from synmorph.detectors.training import jobs
from synmorph.detectors.training.input_store import InputStore
from synmorph.detectors.training.recipe import Recipe
from synmorph.detectors.training.selection import save_best_candidate
from synmorph.detectors.training.trials import require_both_classes
from synmorph.errors import SynmorphError
from synmorph.io.folder import Folder
from synmorph.runtime.progress import progress, say

WORK = ".training"
WATCH_S = 2


def train_models(store: InputStore, recipes: Mapping[str, Recipe]) -> None:
    """Train each recipe into the folder that is its key. A finished model is kept, and an unfinished one resumes."""
    todo = {location: recipe for location, recipe in recipes.items() if not _is_finished(Folder(location), recipe)}
    for detector in dict.fromkeys(recipe.detector for recipe in todo.values()):
        detector.fetch()
    store.gather([(recipe.detector, recipe.trials) for recipe in todo.values()])

    tasks, planned = defaultdict(list), {}
    for location, recipe in todo.items():
        examples = _examples(store, recipe, recipe.train, "train"), _examples(store, recipe, recipe.dev, "dev")
        for settings, scratch in zip(recipe.detector.candidates(), _scratches(location, recipe), strict=True):
            if not scratch.exists(jobs.RESULT):
                spec = jobs.DetectorSpec.of(recipe.detector, settings)
                tasks[recipe.detector.resources.fit].append((spec, *examples, recipe.seed, recipe.shuffle, scratch))
                planned[scratch.location] = recipe.detector.planned_images

    with _showing_progress(planned):
        for _ in chain(*[store.executor.map(jobs.fit, alike, resource) for resource, alike in tasks.items()]):
            pass
    for location, recipe in todo.items():
        save_best_candidate(Folder(location), recipe, _scratches(location, recipe))
        Folder(location).delete(WORK)


def _is_finished(folder: Folder, recipe: Recipe) -> bool:
    """A finished model is loaded as trusted, so it must name no other code than the recipe does."""
    if not folder.exists(INFO):
        return False
    info, recogniser = read_model_info(folder), getattr(recipe.detector.settings, "recogniser", None)
    if (info.detector, info.settings.get("recogniser")) != (recipe.name, recogniser):
        raise SynmorphError(f"{folder} holds another model than its name says. Delete it, and it is trained again.")
    return True


def _scratches(location: str, recipe: Recipe) -> list[Folder]:
    return [Folder(location) / f"{WORK}/{recipe.key}/{place}" for place in range(len(recipe.detector.candidates()))]


def _examples(store: InputStore, recipe: Recipe, trials: pd.DataFrame, split: str) -> Examples:
    inputs, acquired = store.take(recipe.detector, trials)
    if not acquired.all():
        say(f"{(~acquired).sum():,} of {len(trials):,} {split} trials have no usable face, and are left out.")
        require_both_classes(trials[acquired], f"The {split} split", recipe.detector.differential)
    kept = trials[acquired]
    return Examples(inputs, kept["class"].to_numpy(), kept["weight"].to_numpy(), pd.factorize(kept["identity"])[0])


@contextmanager
def _showing_progress(planned: Mapping[str, int]) -> Iterator[None]:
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
