"""Build a dataset, or resume or grow one."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any, TypedDict, Unpack

from synmorph.actors.build import Build
from synmorph.actors.pool import Pool
from synmorph.actors.resources import Resources
from synmorph.config.build import Config, grown, load_config
from synmorph.datasets.dataset import Dataset
from synmorph.datasets.info import INFO, DatasetInfo
from synmorph.datasets.publish import publish
from synmorph.datasets.shard import finished_shards
from synmorph.errors import SynmorphError
from synmorph.generators.directions import SHIPPED, Directions
from synmorph.health.timing import worker_seconds
from synmorph.identities.base import CANDIDATES
from synmorph.identities.pair_lists import read_pairs
from synmorph.identities.separation import UnreachableDiversity
from synmorph.io.folder import Folder
from synmorph.io.lock import sole_writer
from synmorph.io.settings import validate
from synmorph.pipeline.plan import BYTES_PER_IMAGE, Until, plan, plan_imported, required_models
from synmorph.weights import store


class BuildOptions(TypedDict, total=False):
    config: str | Path | None
    """A YAML file of settings over the preset."""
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
    """Build a dataset in `out`. Called again, it resumes, or adds morph methods and kinds of sample.

    With no preset, a new dataset is `standard` and an existing one keeps its own settings. If `out` holds imported
    photos, their people are paired and morphed.
    """
    folder = Folder(out)
    info, config = _resolve(folder, preset, options)
    store.require(required_models(config, generating=not info.imported))
    with sole_writer(folder):
        info, config = _resolve(folder, preset, options)  # another build may have finished in between
        info.config, info.models = config.model_dump(mode="json"), _models(info, config)
        info.compressed = info.compressed if info.imported else config.compress
        try:
            with Pool.writing_to(folder, options.get("resources")) as pool:
                job = Build(pool, folder, info, config)
                if info.imported:
                    job.morph_imported(Dataset(out))
                else:
                    job.generate(options.get("until"))
        except UnreachableDiversity:
            for name in (CANDIDATES, "images", INFO):  # only candidates so far, so the folder can take other settings
                folder.delete(name)
            raise
        return publish(folder, info)


def dry_run(out: str | os.PathLike[str], preset: str | None = None, **options: Unpack[BuildOptions]) -> dict[str, Any]:
    """What `build` would make with the same arguments. It writes and downloads nothing.

    Where the models are present, a short timed sample gives `hours` for the whole of a generated dataset.
    """
    info, config = _resolve(Folder(out), preset, options)
    planned = plan_imported(config, Dataset(out).manifest) if info.imported else plan(config, options.get("until"))
    missing = [name for name in required_models(config, not info.imported) if store.state(name) != "ready"]
    sizes: dict[str, float | None] = {"hours": None, "workers": None}
    sizes |= {"images": planned.images, "bytes": planned.images * BYTES_PER_IMAGE[info.compressed or config.compress]}
    if not missing and not info.imported:
        with Pool(options.get("resources")) as pool:
            seconds, workers = pool.call(worker_seconds, config, planned), pool.capacity()
            sizes |= {"workers": workers, "hours": seconds / 3600 / workers}
    return asdict(planned) | sizes | {"missing_models": missing, "config": config.model_dump(mode="json")}


def _resolve(folder: Folder, preset: str | None, options: BuildOptions) -> tuple[DatasetInfo, Config]:
    if unknown := options.keys() - BuildOptions.__optional_keys__:
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
    if options.get("until") not in (None, "identities", "mated"):
        raise SynmorphError(f"A build can stop after identities or mated, not {options['until']!r}.")
    if not folder.exists(INFO):
        folder.require_empty()
    info = DatasetInfo.read(folder) if folder.exists(INFO) else DatasetInfo()
    if info.imported and (options.get("identities") or options.get("until")):
        raise SynmorphError(f"{folder} holds imported people, so --identities and --until do not apply.")
    shortcuts = {
        "identities.count": options.get("identities"),
        "seed": options.get("seed"),
        "morphs.methods": options.get("methods"),
        "pairs.listed": (pairs := options.get("pairs")) and read_pairs(Path(pairs), Dataset(folder.location)),
    }
    given = {**(options.get("settings") or {}), **{key: value for key, value in shortcuts.items() if value is not None}}
    config = load_config(preset, options.get("config"), given, info.config)
    Directions.read(config.models.directions)
    built = {name.split("-")[0] for name in finished_shards(folder)}
    return info, grown(validate(Config, info.config), config, morphed="morph" in built) if info.config else config


def _models(info: DatasetInfo, config: Config) -> dict[str, str]:
    now = {name: store.fingerprint(name) for name in required_models(config, generating=not info.imported)}
    if not info.imported:
        now["directions"] = store.file_sha256(Path(config.models.directions or SHIPPED))
    if changed := [name for name in now if info.models.get(name, now[name]) != now[name]]:
        raise SynmorphError(f"This folder was built with another file for {', '.join(changed)}. Build into a new one.")
    return info.models | now
