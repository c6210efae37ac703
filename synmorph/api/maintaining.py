"""Remove from, repair and merge datasets."""

import os
from collections.abc import Sequence

from synmorph.actors.pool import Pool
from synmorph.actors.resources import Resources
from synmorph.datasets import merging, purging, removal
from synmorph.datasets.dataset import Dataset
from synmorph.datasets.info import INFO, DatasetInfo
from synmorph.datasets.look_alikes import RECOGNISER
from synmorph.errors import SynmorphError
from synmorph.faces import locator
from synmorph.io.folder import Folder
from synmorph.io.lock import sole_writer
from synmorph.pipeline import repair as repairing
from synmorph.recognition.catalogue import recogniser_models
from synmorph.runtime.progress import say
from synmorph.weights import store

Location = str | os.PathLike[str]


def remove(
    dataset: Location, *, identities: Sequence[str] | str = (), images: Sequence[str] | str = (), dry_run: bool = False
) -> purging.Removal:
    """Remove people or images for good, with all that derives from them, and return what went.

    With `dry_run`, it only returns what would go.
    """
    people, ids = ([names] if isinstance(names, str) else list(names) for names in (identities, images))
    if not (people or ids):
        raise SynmorphError("Name at least one --identity or --image to remove.")
    DatasetInfo.read(folder := Folder(dataset))
    if dry_run:
        return removal.remove(folder, people, ids, dry_run=True)
    with purging.editing(folder) as interrupted:
        done = removal.remove(folder, people, ids)
    return interrupted if interrupted and not done.images else done


def repair(dataset: Location, *, resources: Resources | None = None) -> repairing.Repairs:
    """Render or import again whatever `verify` finds missing or damaged, and name what cannot be had."""
    DatasetInfo.read(folder := Folder(dataset))
    with purging.editing(folder), Pool.writing_to(folder, resources) as pool:
        return repairing.repair(pool, folder)


def merge(datasets: Sequence[Location], out: Location, *, resources: Resources | None = None) -> Dataset:
    """Copy the datasets into the new folder `out`. A later person who would leak between splits is left out."""
    return merge_and_list(datasets, out, resources)[0]


def merge_and_list(
    datasets: Sequence[Location], out: Location, resources: Resources | None = None
) -> tuple[Dataset, dict[str, str]]:
    """Merge the datasets, and also return the people who were left out, each with the reason."""
    if isinstance(datasets, str | os.PathLike) or len(datasets) < 2:
        raise SynmorphError("Name at least two datasets to merge.")
    opened, folder = [Dataset(one) for one in datasets], Folder(out)
    for one in opened:
        if f"{folder.location}/".startswith(f"{one.folder.location}/"):
            raise SynmorphError(f"{folder} lies in {one.folder}, which a merge only reads. Choose a new folder.")
        if one.folder.exists(purging.JOURNAL):
            raise SynmorphError(f"A removal from {one.folder} was interrupted. Run it again, and then merge.")
    if not (folder.exists(INFO) or folder.exists(merging.MARKER)):
        folder.require_empty()
    store.require([*locator.MODELS, *recogniser_models(RECOGNISER)])
    with sole_writer(folder), Pool.reading_from([one.folder for one in opened], INFO, resources) as pool:
        dataset, left_out = merging.merge(pool, opened, folder)
    for person, reason in left_out.items():
        say(f"Left out: {person}: {reason}")
    return dataset, left_out
