"""Train a detector, or resume its training."""

import os
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from synmorph.actors.pool import Pool
from synmorph.actors.resources import Resources
from synmorph.datasets.dataset import Dataset
from synmorph.detectors.catalogue import make_detector
from synmorph.detectors.model import CARD, INFO, WEIGHTS, ModelInfo, read_model_info
from synmorph.detectors.training.fitting import WORK, train_models
from synmorph.detectors.training.input_store import InputStore
from synmorph.detectors.training.leakage import FaceGuard, Overlap, check_overlap
from synmorph.detectors.training.recipe import Part, Recipe
from synmorph.detectors.training.trials import held_out_images
from synmorph.errors import SynmorphError
from synmorph.faces import locator
from synmorph.io.folder import PARTIAL, Folder
from synmorph.io.lock import LOCK, sole_writer
from synmorph.io.settings import Names, Section, merge, read_yaml, validate
from synmorph.runtime.progress import say
from synmorph.toolkit import Toolkit
from synmorph.weights import store

Location = str | os.PathLike[str]


class _Data(Section):
    data: Part = Part()
    overlap: Names[Overlap] = ()


def train(
    datasets: Location | Sequence[Location],
    out: Location,
    *,
    detector: str,
    config: str | Path | None = None,
    settings: Mapping[str, Any] | None = None,
    seed: int = 0,
    resources: Resources | None = None,
) -> ModelInfo:
    """Train on the datasets' train splits, choose the model and its threshold on dev, and save it in `out`.

    `detector` is a built-in one's name, or `package.module:Class` for a class with the methods `score` and `fit`.
    `settings` override those in the YAML file `config`. They are the detector's own, with `data` to choose trials and
    `overlap` to state what training may share with the test splits. A second call resumes the first.
    """
    given = merge(read_yaml(config) if config else {}, settings or {})
    chosen = validate(_Data, {key: given.pop(key) for key in _Data.model_fields if key in given})
    untrained = make_detector(detector, given, Toolkit())
    opened = [Dataset(one) for one in ([datasets] if isinstance(datasets, str | os.PathLike) else datasets)]
    if not opened:
        raise SynmorphError("Name at least one dataset to train on.")
    if chosen.data.share:
        raise SynmorphError("A share belongs to one dataset among several. Set it in an experiment's config.")
    recipe = Recipe.of(detector, untrained, [(dataset, chosen.data) for dataset in opened], seed)
    held_out = pd.concat(map(held_out_images, opened))
    names, remedy = "The training data and the test splits", "state it with --set overlap={}"
    guard = partial(check_overlap, recipe.trials, held_out, chosen.overlap, names, remedy)
    guard()  # names and hashes need no workers, so these overlaps are refused at once

    folder = Folder(out)
    store.require([*locator.MODELS, *untrained.models])
    if _is_trained(folder, recipe):
        say(f"{folder} already holds this model.")
        return read_model_info(folder)
    with sole_writer(folder), Pool.writing_to(folder, resources) as pool:
        if not _is_trained(folder, recipe):  # another run may have finished in between
            recipe.notes["overlap"] = guard(FaceGuard(pool))
            train_models(InputStore(pool, folder / WORK), {folder.location: recipe})
    return read_model_info(folder)


def _is_trained(folder: Folder, recipe: Recipe) -> bool:
    """Say whether the folder holds this model. Refuse it if it holds anything but this model or its checkpoints."""
    if not folder.exists(INFO):
        if not (folder.exists(WORK) and set(folder.list()) <= {WORK, PARTIAL, LOCK, WEIGHTS, CARD}):
            folder.require_empty()
        return False
    if read_model_info(folder).training.get("recipe") != recipe.key:
        raise SynmorphError(f"{folder} holds a model from other data or settings. Choose a new folder, or delete it.")
    return True
