"""Run a build's stages, and publish what they made."""

import shutil
from collections.abc import Callable
from pathlib import Path

import pyarrow.compute as pc

from synmorph.config.build import Config
from synmorph.datasets.contents import PENDING, Contents
from synmorph.datasets.dataset import Dataset
from synmorph.datasets.info import INFO, DatasetInfo, Step
from synmorph.datasets.leftovers import discard_leftovers, interrupted_methods
from synmorph.datasets.publish import publish
from synmorph.errors import SynmorphError
from synmorph.identities.journal import CANDIDATES, admitted_so_far
from synmorph.identities.separation import UnreachableDiversity
from synmorph.pipeline.order import stages_of
from synmorph.pipeline.plan import Until, bytes_per_image, plan_for, required_models
from synmorph.pipeline.resuming import model_hashes
from synmorph.pipeline.workspace import Workspace
from synmorph.runtime.executor import Executor
from synmorph.weights import store

StartChecks = Callable[[], Callable[[], None]]
"""It queues the models' checks, and returns a function that waits for them."""


def run_build(
    executor: Executor,
    contents: Contents,
    info: DatasetInfo,
    config: Config,
    until: Until | None = None,
    start_checks: StartChecks = lambda: lambda: None,
) -> Dataset:
    """Make every shard that the config asks for and the folder lacks. The caller holds the folder's lock."""
    folder, is_new = contents.folder, not contents.folder.exists(INFO)
    store.require(required_models(config, generating=not info.imported))
    info = info.model_copy(update={"config": config.model_dump(mode="json"), "models": model_hashes(info, config)})
    info.compressed = info.compressed if info.imported else config.compress

    def prepare() -> Callable[[], None]:
        _require_space(contents, info, config, until)
        # Until the first manifest there is nothing to fall back on, so the settings are the dataset's own at once.
        info.write(folder, INFO if contents.manifest is None else PENDING)
        return start_checks()

    if set(interrupted_methods(contents)) - set(config.morphs.methods):
        discard_leftovers(contents)
    work = Workspace(folder, info, contents, executor, prepare, published_count(contents))
    try:
        for group in stages_of(config, bool(info.imported), until):
            for wait in [stage.start(work) for stage in group]:
                wait()
    except UnreachableDiversity:
        if is_new:
            for name in (CANDIDATES, "images", INFO):  # all of it is this run's, and the folder can take other settings
                folder.delete(name)
        raise
    if contents.unpublished:
        earlier = info.steps if contents.manifest is not None or info.imported else []
        info.steps = [*earlier, Step.of("build", **_step_details(info, until))]
    dataset = publish(folder, info, contents)
    folder.delete(PENDING)
    return dataset


def published_count(contents: Contents) -> int | None:
    """Return the `identities.count` of the last build that finished."""
    config = DatasetInfo.read(contents.folder).config if contents.manifest is not None else None
    return config["identities"]["count"] if config else None


def _step_details(info: DatasetInfo, until: Until | None) -> dict[str, object]:
    """Imported people's steps hold no config: it may name them, and their photos cannot be made again."""
    return {} if info.imported else {"until": until, "config": info.config}


def _require_space(contents: Contents, info: DatasetInfo, config: Config, until: Until | None) -> None:
    if not contents.folder.is_local:
        return
    Path(contents.folder.location).mkdir(parents=True, exist_ok=True)
    planned, stored = plan_for(config, contents, info, until), contents.select(columns=["kind"])
    made = len(stored.filter(pc.field("kind") != "photo")) + planned.identities * bool(info.imported)
    made += admitted_so_far(contents.folder)
    need = max(planned.images - made, 0) * bytes_per_image(contents, info)
    if need > (free := shutil.disk_usage(contents.folder.location).free):
        raise SynmorphError(
            f"This build needs about {need / 1e9:,.2f} GB more, and the disk of {contents.folder} has "
            f"{free / 1e9:,.2f} GB free. Free some space, build fewer images, or build elsewhere."
        )
