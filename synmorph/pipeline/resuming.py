"""Decide what a further build may keep, may add, and must refuse. The hashes that finished shards record decide it."""

from pathlib import Path

import pyarrow.compute as pc

from synmorph.config.build import Config
from synmorph.datasets.contents import PENDING, Contents
from synmorph.datasets.info import INFO, DatasetInfo
from synmorph.datasets.shard import finished_shards
from synmorph.errors import SynmorphError
from synmorph.generators.directions import SHIPPED
from synmorph.identities.journal import CANDIDATES
from synmorph.io.settings import merge, validate
from synmorph.pipeline.order import stages_of
from synmorph.pipeline.pairing import MORPH
from synmorph.pipeline.plan import required_models
from synmorph.pipeline.stage import HAS_IFGS
from synmorph.pipeline.stages.people import BASE
from synmorph.weights import store


def started_stages(contents: Contents) -> dict[str, set[str | None]]:
    """For each stage that has finished work, return the hashes of the settings that the work was done with."""
    started = contents.stage_settings()
    if finished_shards(contents.folder, CANDIDATES):
        started.setdefault(BASE, {None})
    return started


def is_unfinished(contents: Contents) -> bool:
    """Say whether a build has finished work that has not entered the manifest."""
    return bool(contents.unpublished or finished_shards(contents.folder, CANDIDATES))


def info_to_resume(contents: Contents) -> DatasetInfo:
    """Return the dataset's description, with whatever an interrupted build has finished work for."""
    folder = contents.folder
    published = DatasetInfo.read(folder) if folder.exists(INFO) else DatasetInfo()
    if not (folder.exists(PENDING) and is_unfinished(contents)):
        return published
    pending = DatasetInfo.read(folder, PENDING)
    assert pending.config
    if published.config and any(stage.startswith(MORPH) for (stage,) in contents.ledger.column("stage")):
        started, morphs, before = contents.stage_settings(), pending.config["morphs"], published.config["morphs"]
        for name in [name for name in morphs["methods"] if f"{MORPH}{name}" not in started]:
            morphs["methods"].remove(name)
            morphs |= {name: before[name]} if name in before else {}
    needed = required_models(validate(Config, pending.config), generating=not published.imported)
    models = published.models | {name: sha256 for name, sha256 in pending.models.items() if name in needed}
    return published.model_copy(update={"config": pending.config, "models": models})


def continued(stored: Config, wanted: Config, started: dict[str, set[str | None]], imported: bool) -> Config:
    """Return the wanted config with every stage that has finished work, or refuse it if it would change that work."""
    kept = {
        "mated.kinds": (*(kind for kind in stored.mated.kinds if kind in started), *wanted.mated.kinds),
        "morphs.methods": (*(m for m in stored.morphs.methods if f"{MORPH}{m}" in started), *wanted.morphs.methods),
    }
    config = validate(Config, merge(wanted.model_dump(), kept))
    before = {stage.name: stage for group in stages_of(stored, imported) for stage in group}
    changed: dict[str, str] = {}
    for stage in (stage for group in stages_of(config, imported) for stage in group if stage.name in started):
        old = before.get(stage.name, stage)
        if {recorded or old.settings_hash for recorded in started[stage.name]} == {stage.settings_hash}:
            continue
        then, now = old.settings, stage.settings
        if then == now:
            raise SynmorphError(
                f"The finished shards of the stage {stage.name} were made with other settings than {INFO} holds. "
                "Undo any edit to that file, or build into a new folder."
            )
        differing = [key for key in then | now if then.get(key) != now.get(key)]
        changed |= {key: f"{key} from {then.get(key)!s:.60} to {now.get(key)!s:.60}" for key in differing}
    if list(changed) == [HAS_IFGS]:
        raise SynmorphError(
            "This dataset cannot gain ifgs samples now. Its morphs or controls were made from bases alone, so whatever "
            "marks an IFGS image would give its label away. Build into a new folder."
        )
    if changed:
        raise SynmorphError(
            f"This folder was built with other settings. You changed {', '.join(changed.values())}. "
            "A dataset can only gain people, morph methods and kinds of sample: build into a new folder."
        )
    return config


def refuse_fewer_people(contents: Contents, stored: int, wanted: int) -> None:
    """A lower count is allowed only where people were removed, and so the dataset still grows."""
    if wanted >= stored:
        return
    if is_unfinished(contents) or wanted < len(contents.select(pc.field("kind") == "base", ["kind"])):
        raise SynmorphError(
            f"You changed identities.count from {stored} to {wanted}, and a build takes nobody away. "
            "`synmorph remove` does that. To keep them all, leave out --preset and --identities."
        )


def model_hashes(info: DatasetInfo, config: Config) -> dict[str, str]:
    """Return the hash of each model that the dataset has used or will use, and refuse a file that has changed."""
    now = {name: store.fingerprint(name) for name in required_models(config, generating=not info.imported)}
    if not info.imported:
        now["directions"] = store.file_sha256(Path(config.models.directions or SHIPPED))
    if changed := [name for name in now if info.models.get(name, now[name]) != now[name]]:
        raise SynmorphError(f"This dataset was made with another file for {', '.join(changed)}. Restore that file.")
    return info.models | now
