"""List a dataset's comparisons, for a recogniser or a detector that synmorph cannot run."""

import os
from pathlib import Path
from typing import Literal

import pandas as pd

from synmorph.datasets.dataset import Dataset
from synmorph.datasets.trials import ATTEMPTS, differential_trials, single_image_trials
from synmorph.errors import SynmorphError
from synmorph.io.tables import write_table

Task = Literal["smad", "dmad", "map"]
COLUMNS = ["image", "probe", "label", "type", "identity", "identity_b", "group", "split", "image_id", "probe_id"]


def list_trials(
    dataset: str | os.PathLike[str],
    task: Task,
    out: str | Path | None = None,
    *,
    split: str | None = None,
    attempts: int = ATTEMPTS,
) -> pd.DataFrame:
    """A row for each comparison, with whole paths. `attempts` is the most probes for a person.

    `dmad` and `map` list the same comparisons: a detector scores them for `metrics det`, a recogniser for
    `metrics map`.
    """
    if task not in ("smad", "dmad", "map"):
        raise SynmorphError(f"There is no task {task!r}. Choose from: smad, dmad, map.")
    data = Dataset(dataset)
    manifest = data.split(split)
    trials = single_image_trials(manifest) if task == "smad" else differential_trials(manifest, attempts)
    if trials.empty:
        raise SynmorphError(f"{data.folder} has no {task} trials: nobody has both an enrolment image and a probe.")
    paths = data.folder.location.partition("?")[0].rstrip("/") + "/" + manifest.set_index("id")["path"]
    trials = trials.assign(image=trials["image_id"].map(paths), probe=trials["probe_id"].map(paths))[COLUMNS]
    if out:
        write_table(trials, out)
    return trials
