"""Build a dataset, or resume or grow one."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any, TypedDict, Unpack

from synmorph.actors.pool import Pool
from synmorph.actors.resources import Resources
from synmorph.config.build import Config, load_config
from synmorph.datasets.contents import Contents
from synmorph.datasets.dataset import Dataset
from synmorph.datasets.info import INFO, DatasetInfo
from synmorph.datasets.merging import MARKER as MERGING
from synmorph.datasets.purging import editing
from synmorph.errors import SynmorphError
from synmorph.generators.directions import Directions
from synmorph.health.behaviour import start_build_checks
from synmorph.health.timing import estimate_time
from synmorph.identities.pair_lists import read_pairs
from synmorph.io.folder import Folder
from synmorph.io.settings import merge, validate
from synmorph.pipeline.build import run_build
from synmorph.pipeline.plan import Until, bytes_per_image, plan_for, required_models
from synmorph.pipeline.recipes import compare_with_original, follow_recipe, read_recipe
from synmorph.pipeline.resuming import (
    continued,
    info_to_resume,
    is_unfinished,
    refuse_fewer_people,
    started_stages,
)
from synmorph.runtime.progress import say
from synmorph.weights import store


class BuildOptions(TypedDict, total=False):
    config: str | Path | None
    """A YAML file of settings over the preset, or another dataset's `dataset.json` to make that dataset again."""
    settings: Mapping[str, Any] | None
    """Over that file, such as `{"mated.ifgs.count": 8}`."""
    identities: int | None
    seed: int | None
    methods: Sequence[str] | str | None
    pairs: str | Path | None
    """A CSV file of `identity` and `identity_b`, for a dataset that already has its people."""
    until: Until | None
    resources: Resources | None


def build(out: str | os.PathLike[str], preset: str | None = None, **options: Unpack[BuildOptions]) -> Dataset:
    """Build a dataset in `out`. Called again, it resumes, or adds people, morph methods and kinds of sample.

    With no preset, a new dataset is `standard` and an existing one keeps its own settings. If `out` holds imported
    photos, their people are paired and morphed.
    """
    folder, until = Folder(out), options.get("until")
    if recipe := _recipe_to_follow(folder, preset, options):
        return _follow(folder, recipe, options)
    if not folder.exists(INFO):  # so that bad settings or a missing model leave no folder behind
        store.require(required_models(_resolve(folder, preset, options)[2]))
    with editing(folder), Pool.writing_to(folder, options.get("resources")) as pool:
        contents, info, config = _resolve(folder, preset, options)
        count = info.config["identities"]["count"] if info.config and is_unfinished(contents) else None
        if count and count < config.identities.count:  # the people of an interrupted build are finished first
            _run(pool, contents, info, config.with_count(count), until)
            contents, info, config = _resolve(folder, preset, options)
        dataset = _run(pool, contents, info, config, until)
    if empty := empty_splits(dataset):
        say(f"There are too few people to fill every split. These splits are empty: {', '.join(empty)}.")
    return dataset


def dry_run(out: str | os.PathLike[str], preset: str | None = None, **options: Unpack[BuildOptions]) -> dict[str, Any]:
    """Say what `build` would make with the same arguments. It writes and downloads nothing.

    Where the models are present, a short timed sample gives `hours` for the whole of a generated dataset.
    """
    contents, info, config = _resolve(Folder(out), preset, options)
    planned = plan_for(config, contents, info, options.get("until"))
    missing = [name for name in required_models(config, not info.imported) if store.state(name) != "ready"]
    sizes: dict[str, Any] = dict.fromkeys(["hours", "workers", "lanes", "limited_by"])
    sizes |= {"images": planned.images, "bytes": planned.images * bytes_per_image(contents, info)}
    if not missing and not info.imported:
        with Pool(options.get("resources")) as pool:
            sizes |= estimate_time(pool, config, planned)
    return asdict(planned) | sizes | {"missing_models": missing, "config": config.model_dump(mode="json")}


def empty_splits(dataset: Dataset) -> list[str]:
    """Name the splits that a generated dataset's settings ask for, and that have nobody in them."""
    if not (dataset.is_synthetic and dataset.info.config):
        return []
    dev, test = (dataset.info.config["identities"][split] for split in ("dev", "test"))
    shares = {"train": 1 - dev - test, "dev": dev, "test": test}
    return [split for split, share in shares.items() if share > 1e-9 and split not in dataset.counts().columns]


def _run(pool: Pool, contents: Contents, info: DatasetInfo, config: Config, until: Until | None) -> Dataset:
    return run_build(pool, contents, info, config, until, lambda: start_build_checks(pool, config, bool(info.imported)))


def _recipe_to_follow(folder: Folder, preset: str | None, options: BuildOptions) -> DatasetInfo | None:
    """With any further setting, or for imported people, a `dataset.json` gives only its settings."""
    changed = preset or any(value or value == 0 for key, value in options.items() if key not in ("config", "resources"))
    has_photos = folder.exists(INFO) and DatasetInfo.read(folder).imported
    return None if changed or has_photos else read_recipe(options.get("config"))


def _follow(folder: Folder, recipe: DatasetInfo, options: BuildOptions) -> Dataset:
    if not (folder.exists(INFO) or folder.exists(MERGING)):
        folder.require_empty()
    with editing(folder), Pool.writing_to(folder, options.get("resources")) as pool:
        dataset = follow_recipe(pool, folder, recipe, None, lambda config: start_build_checks(pool, config, False))
    comparison = compare_with_original(dataset, str(options["config"]))
    say(str(comparison or "The original's manifest does not lie beside the recipe, so no hashes were compared."))
    return dataset


def _resolve(folder: Folder, preset: str | None, options: BuildOptions) -> tuple[Contents, DatasetInfo, Config]:
    if unknown := options.keys() - BuildOptions.__optional_keys__:
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
    if options.get("until") not in (None, "identities", "mated"):
        raise SynmorphError(f"A build can stop after identities or mated, not {options['until']!r}.")
    if not folder.exists(INFO):
        folder.require_empty()
    elif DatasetInfo.read(folder).members:
        raise SynmorphError(f"{folder} was merged from several datasets. Build on one of those, and merge them again.")
    contents = Contents(folder)
    info = info_to_resume(contents)
    if info.imported and (options.get("identities") or options.get("until")):
        raise SynmorphError(f"{folder} holds imported people, so --identities and --until do not apply.")
    shortcuts = {
        "identities.count": options.get("identities"),
        "seed": options.get("seed"),
        "morphs.methods": options.get("methods"),
        "pairs.listed": (pairs := options.get("pairs")) and read_pairs(Path(pairs), Dataset(folder.location)),
    }
    given = {**(options.get("settings") or {}), **{key: value for key, value in shortcuts.items() if value is not None}}
    if recipe := read_recipe(options.get("config")):
        if not recipe.config:
            raise SynmorphError(f"{options['config']} holds no build's settings: its dataset was imported or merged.")
        config = load_config(preset, None, merge(recipe.config, given))
    else:
        config = load_config(preset, options.get("config"), given, info.config)
    Directions.read(config.models.directions)
    if info.config:
        stored = validate(Config, info.config)
        config = continued(stored, config, started_stages(contents), bool(info.imported))
        if not info.imported:
            refuse_fewer_people(contents, stored.identities.count, config.identities.count)
    info.compressed = info.compressed if info.imported else config.compress
    return contents, info, config
