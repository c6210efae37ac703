"""Make a dataset again from its `dataset.json`, step by step, and compare the result with the original."""

import json
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from synmorph.config.build import Config
from synmorph.datasets.contents import Contents
from synmorph.datasets.dataset import Dataset
from synmorph.datasets.info import INFO, DatasetInfo, Step
from synmorph.datasets.manifest import MANIFEST, Manifest
from synmorph.datasets.merging import merge
from synmorph.datasets.removal import remove
from synmorph.errors import SynmorphError
from synmorph.io.folder import Folder
from synmorph.io.settings import validate
from synmorph.io.text import read_text
from synmorph.pipeline.build import run_build
from synmorph.pipeline.plan import Until
from synmorph.pipeline.resuming import continued, info_to_resume, started_stages
from synmorph.runtime.executor import Executor

MEMBERS = ".members"
"""Where a merged dataset's members are built, until they are merged."""

StartChecks = Callable[[Config], Callable[[], None]]


@dataclass(frozen=True)
class Comparison:
    """The ids of the images of a dataset that was made again, by how they compare with the original's."""

    same: int
    different: list[str]
    missing: list[str]
    extra: list[str]

    def __str__(self) -> str:
        if not (self.different or self.missing or self.extra):
            return f"All {self.same:,} images have the original's hashes."
        return (
            f"{self.same:,} images have the original's hashes, {len(self.different):,} have other pixels, "
            f"{len(self.missing):,} are missing and {len(self.extra):,} are new, such as "
            f"{[*self.different, *self.missing, *self.extra][0]}. Pixels repeat only under one release on one kind of "
            "processor, and edits by hand are not in a recipe."
        )


def read_recipe(file: str | Path | None) -> DatasetInfo | None:
    """Return the description in a `dataset.json`, under any name, or None if the file holds plain settings."""
    with suppress(ValueError, TypeError):
        if file and "format_version" in json.loads(read_text(file, megabytes=100)):
            return DatasetInfo.parse(read_text(file), str(file))
    return None


def follow_recipe(
    executor: Executor,
    folder: Folder,
    recipe: DatasetInfo,
    until: Until | None = None,
    start_checks: StartChecks = lambda config: lambda: None,
) -> Dataset:
    """Take the steps that the folder has not taken yet. With `until`, no step goes beyond that stage."""
    if recipe.imported or not recipe.steps:
        cause = "was made from photos, which a recipe does not hold" if recipe.imported else "was never finished"
        raise SynmorphError(f"The recipe's dataset {cause}, so it cannot be made again from the recipe alone.")
    done = DatasetInfo.read(folder).steps if folder.exists(INFO) and folder.exists(MANIFEST) else []
    if not until and list(map(_essence, done)) != list(map(_essence, recipe.steps[: len(done)])):
        raise SynmorphError(
            f"{folder} holds a dataset that was made by other steps than the recipe's. Choose a new folder."
        )
    for number, step in enumerate(recipe.steps[len(done) :], len(done)):
        if step.action == "merge":
            places = [folder / f"{MEMBERS}/{place}" for place in range(len(recipe.members))]
            members = [
                follow_recipe(executor, *one, until, start_checks) for one in zip(places, recipe.members, strict=True)
            ]
            merge(executor, members, folder)
        elif step.action == "remove":
            _remove(folder, step)
        else:
            _build(executor, folder, recipe, step, until or step.get("until"), start_checks)
        if len((info := DatasetInfo.read(folder)).steps) == number:  # the step found nothing to do
            info.model_copy(update={"steps": [*info.steps, step]}).write(folder)
    folder.delete(MEMBERS)
    return Dataset(folder.location)


def compare_with_original(dataset: Dataset, recipe_file: str | Path) -> Comparison | None:
    """Compare the hashes with those in the manifest beside the recipe, if there is one."""
    if not (original := Folder(Path(recipe_file).parent)).exists(MANIFEST):
        return None
    ours, theirs = (one.select(columns=["id", "sha256"]) for one in (dataset.stored, Manifest(original)))
    both = ours.join(theirs, "id", join_type="full outer", right_suffix="_original").to_pandas().sort_values("id")
    missing, extra, same = (
        both["sha256"].isna(),
        both["sha256_original"].isna(),
        both["sha256"] == both["sha256_original"],
    )
    return Comparison(
        int(same.sum()), *(both["id"][rows].tolist() for rows in (~(same | missing | extra), missing, extra))
    )


def _build(
    executor: Executor, folder: Folder, recipe: DatasetInfo, step: Step, until: Until | None, start_checks: StartChecks
) -> None:
    contents, config = Contents(folder), validate(Config, step.get("config"))
    info = info_to_resume(contents)
    if info.config:
        config = continued(validate(Config, info.config), config, started_stages(contents), imported=False)
    info.models = recipe.models | info.models  # another file for any of them is refused
    run_build(executor, contents, info, config, until, lambda: start_checks(config))


def _remove(folder: Folder, step: Step) -> None:
    """On other hardware, a few of the people and images may never have been made."""
    rows = Manifest(folder).select(columns=["id", "identity"])
    people, ids = set(rows["identity"].unique().to_pylist()), set(rows["id"].to_pylist())
    remove(
        folder,
        [one for one in step.get("identities") if one in people],
        [one for one in step.get("images") if one in ids],
    )


def _essence(step: Step) -> tuple[object, ...]:
    config = step.get("config") or {}
    return step.action, config.get("seed"), config.get("identities"), step.get("until")
