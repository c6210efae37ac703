"""Write a dataset in another tool's layout."""

import os

from synmorph.datasets.card import CARD
from synmorph.datasets.dataset import Dataset
from synmorph.datasets.exporting.formats import EXPORTERS
from synmorph.datasets.trials import single_image_trials
from synmorph.errors import SynmorphError
from synmorph.io.folder import Folder
from synmorph.io.lock import sole_writer
from synmorph.runtime.progress import progress


def export(
    dataset: str | os.PathLike[str],
    out: str | os.PathLike[str],
    format: str = "webdataset",
    *,
    split: str | None = None,
) -> int:
    """Write `webdataset` shards or the `smdd` layout into the new folder `out`, and return the number of images."""
    if format not in EXPORTERS:
        raise SynmorphError(f"There is no format {format!r}. Choose from: {', '.join(EXPORTERS)}.")
    data, folder = Dataset(dataset), Folder(out)
    rows = data.split(split)
    if format == "smdd":
        rows = rows[rows["id"].isin(single_image_trials(rows)["image_id"])]
    folder.require_empty()
    with sole_writer(folder), progress("Exporting", len(rows)) as advance:
        for written in EXPORTERS[format](data, rows, folder):
            advance(written)
        if data.folder.exists(CARD):  # the licences travel with the images
            folder.write(CARD, data.folder.read(CARD))
    return len(rows)
