"""The report's part on face image quality (SynMorph 4.2)."""

import itertools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from synmorph.arrays import Floats
from synmorph.datasets.card import thumbnail
from synmorph.datasets.dataset import Dataset, image_types
from synmorph.evaluation.densities import density_plot, kl_divergence
from synmorph.evaluation.features import PORTRAIT, PORTRAIT_MEASURES
from synmorph.evaluation.report import Report
from synmorph.evaluation.report_tables import Column

AXES = {
    "yaw": "yaw (degrees)",
    "pitch": "pitch (degrees)",
    "roll": "roll (degrees)",
    "eye_opening": "eye aspect ratio",
    "inter_eye_distance": "inter-eye distance (px)",
    "sharpness": "sharpness",
}
_TYPE = Column("type", "Type")


def quality_table(
    manifest: pd.DataFrame, features: Mapping[str, Mapping[str, Floats]], measures: Sequence[str]
) -> pd.DataFrame:
    """Return a row of measures for each image with a usable face."""
    portraits = pd.DataFrame.from_dict(dict(features[PORTRAIT]), "index", float, list(PORTRAIT_MEASURES))
    for name in measures:
        portraits[name] = pd.Series({key: float(score[0]) for key, score in features[name].items()})
    rows = manifest[["id", "path", "label"]].assign(type=image_types(manifest))
    return rows.join(portraits, on="id", how="inner")


def report_quality(
    report: Report, table: pd.DataFrame, reference: pd.DataFrame | None, measures: Sequence[str], faces: Dataset | None
) -> dict[str, Any]:
    """Add the medians and distributions of `quality_table`. `faces` is the dataset if its images may be shown."""
    report.heading("Image quality")
    by_type = table.groupby("type", sort=False)
    medians = by_type[[*measures, *PORTRAIT_MEASURES]].median()
    columns = [_TYPE, Column("images", "Images"), *(Column(name, name) for name in measures)]
    columns += [
        Column(name, axis.capitalize(), f"{{:z.{2 if name == 'eye_opening' else 1}f}}".format)
        for name, axis in AXES.items()
    ]
    caption = "Medians over the images that have a usable face."
    report.table("quality", medians.assign(images=by_type.size()).reset_index(), columns, caption)
    summary = {"medians": medians.astype(object).where(medians.notna(), None).to_dict("index"), "kl_divergence": {}}

    plots = {}
    for name, (label, title) in itertools.product(measures, {"bonafide": "bona fides", "morph": "morphs"}.items()):
        if not (groups := _groups(table[table["label"] == label], name)):
            continue
        if reference is not None and len(theirs := reference[reference["label"] == label][name].dropna()):
            divergences = {kind: kl_divergence(theirs.to_numpy(), values) for kind, values in groups.items()}
            summary["kl_divergence"].setdefault(name, {}).update(divergences)
            groups["reference"] = theirs.to_numpy()
        plots[f"{name} {label}"] = density_plot(groups, f"{name} score", report.palette, f"Quality of {title}")
    report.plots(plots, "The distribution of quality scores, with the number of images in brackets.")
    if summary["kl_divergence"]:
        rows = pd.DataFrame(summary["kl_divergence"]).rename_axis("type").reset_index()
        caption = "The KL divergence of each type's scores from those of the reference's images of its class, in nats."
        report.table("kl-divergence", rows, [_TYPE, *(Column(name, name) for name in measures)], caption)

    plots = {
        f"portrait {name}": density_plot(groups, axis, report.palette, axis.partition(" (")[0].capitalize())
        for name, axis in AXES.items()
        if (groups := _groups(table, name))
    }
    report.plots(plots, "Pose, eyes, size and sharpness, with the number of images in brackets.")
    if faces is None:
        report.text("Imported people's faces are not shown. --show-faces adds them.")
    elif measures:
        extremes = [_extremes(faces, rows, measures[0]) for _, rows in table.dropna(subset=measures[0]).groupby("type")]
        report.gallery(extremes, f"The images with the lowest, median and highest {measures[0]} score of each type.")
    return summary


def _groups(table: pd.DataFrame, column: str) -> dict[str, Floats]:
    return {
        str(kind): rows[column].to_numpy() for kind, rows in table.dropna(subset=column).groupby("type", sort=False)
    }


def _extremes(dataset: Dataset, rows: pd.DataFrame, measure: str) -> list[tuple[str, np.ndarray]]:
    chosen = rows.sort_values(measure).iloc[[0, len(rows) // 2, -1]].to_dict("records")
    return [(f"{row['type']}, {row[measure]:.3f}", thumbnail(dataset.image(row["path"]))) for row in chosen]
