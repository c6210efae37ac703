"""Fit a generator's latent directions."""

from pathlib import Path

import numpy as np
import pandas as pd

from synmorph.actors.pool import Pool
from synmorph.actors.resources import Resources
from synmorph.datasets.card import contact_sheet
from synmorph.errors import SynmorphError
from synmorph.faces import locator
from synmorph.faces.pose import POSE_ESTIMATORS
from synmorph.generators.calibration import LABELLED, MIN_SAMPLES, SHIPPED_LABELS, fit
from synmorph.generators.catalogue import GENERATORS
from synmorph.generators.directions import Directions
from synmorph.io.files import write_file
from synmorph.io.output_folder import OutputFolder
from synmorph.io.outputs import check_output
from synmorph.io.tables import numbers, read_table, refuse
from synmorph.pipeline.survey import latent_space, survey
from synmorph.runtime.executor import call
from synmorph.toolkit import Models
from synmorph.weights import store

SHEET, SHEETS = 48, 12


def calibrate_directions(
    out: str | Path,
    generator: str = "mobilestylegan",
    *,
    pose: str = "landmarks",
    samples: int = 2000,
    labels: str | Path | None = None,
    sheets: str | Path | None = None,
    resources: Resources | None = None,
) -> pd.DataFrame:
    """Write the directions to `out`, and return each attribute's leave-one-out R².

    `labels` is a CSV of what cannot be measured, for numbered samples; those of the FFHQ generators are shipped.
    `sheets` is a folder for contact sheets to label from.
    """
    if samples < MIN_SAMPLES:
        raise SynmorphError(f"Directions need at least {MIN_SAMPLES} samples, not {samples}.")
    check_output(out, [labels])
    names = [f"samples-{start:04d}.jpg" for start in range(0, min(samples, SHEET * SHEETS), SHEET)]
    if folder := OutputFolder(Path(sheets)) if sheets else None:
        folder.check(names)
    labelled = _read_labels(labels or SHIPPED_LABELS)
    models = Models(generator=generator, pose=pose)
    store.require([*GENERATORS[generator].models, *POSE_ESTIMATORS[pose].models, *locator.MODELS])
    with Pool(resources) as pool:
        space = call(pool, latent_space, models)
        unlabelled = not labels and not Directions.read().fit_mapping(space[0])
        advice = f"The shipped labels are for other faces. Label {', '.join(LABELLED)} on --sheets, and give --labels."
        if unlabelled and not sheets:
            raise SynmorphError(advice)
        w, measured, thumbnails = survey(pool, models, space[1], samples, SHEET * SHEETS if sheets else 0)
    tiles = [(str(number), image) for number, image in enumerate(thumbnails)]
    if folder:
        folder.write({name: contact_sheet(tiles[n * SHEET : (n + 1) * SHEET]) for n, name in enumerate(names)})
    if unlabelled:
        raise SynmorphError(advice)
    directions, quality = fit(space, w, measured.join(labelled))
    write_file(Path(out), directions.to_bytes())
    return quality


def _read_labels(path: str | Path) -> pd.DataFrame:
    table = read_table(path, ["sample", *LABELLED])
    sample = numbers(table, "sample")
    refuse(table, "sample", (sample % 1 != 0) | sample.duplicated(), "must be a sample's number, given once.")
    labels = pd.DataFrame({name: numbers(table, name) for name in LABELLED}).set_index(sample.astype(np.int64))
    return labels.assign(minor=(labels["age"] < 18).astype(float).where(labels["age"].notna()))
