"""List a dataset's comparisons, for a recogniser or a detector that synmorph cannot run."""

import os
from pathlib import Path
from typing import Literal

import pandas as pd

from synmorph.datasets.dataset import Dataset
from synmorph.datasets.trials import ATTEMPTS, detection_trials, differential_trials
from synmorph.errors import SynmorphError
from synmorph.evaluation.trial_columns import descriptive_columns, with_columns
from synmorph.io.outputs import check_output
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
    all_photos: bool = False,
) -> pd.DataFrame:
    """Return a row for each comparison, with whole paths and the columns that describe its image and person.

    `attempts` is the most probes for a person. A detector scores `smad` or `dmad` trials for `metrics det`, and a
    recogniser scores `map` trials for `metrics map`. `all_photos` counts imported photos of every kind as bona fides.
    """
    if task not in ("smad", "dmad", "map"):
        raise SynmorphError(f"There is no task {task!r}. Choose from: smad, dmad, map.")
    if out:
        check_output(out)
    data = Dataset(dataset)
    manifest = data.split(split)
    if task == "map":
        trials = differential_trials(manifest, attempts)
    else:
        trials = detection_trials(manifest, task == "dmad", attempts, all_photos)
    if trials.empty:
        raise SynmorphError(f"{data.folder} has no {task} trials: nobody has both an enrolment image and a probe.")
    paths = data.folder.location.partition("?")[0].rstrip("/") + "/" + manifest.set_index("id")["path"]
    trials = trials.assign(image=trials["image_id"].map(paths), probe=trials["probe_id"].map(paths))[COLUMNS]
    trials = with_columns(trials, manifest, descriptive_columns(manifest))
    if out:
        write_table(trials, out)
    return trials
