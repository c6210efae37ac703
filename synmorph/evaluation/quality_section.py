"""The report's part on face image quality (SynMorph 4.2)."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from synmorph.arrays import Floats
from synmorph.datasets.card import thumbnail
from synmorph.datasets.dataset import Dataset, image_types
from synmorph.evaluation.densities import density_figure, kl_divergence
from synmorph.evaluation.features import PORTRAIT, PORTRAIT_MEASURES
from synmorph.evaluation.report import Report
from synmorph.io.tables import write_table

AXES = {
    "yaw": "yaw (degrees)",
    "pitch": "pitch (degrees)",
    "roll": "roll (degrees)",
    "eye_opening": "eye aspect ratio",
    "inter_eye_distance": "inter-eye distance (px)",
    "sharpness": "sharpness",
}


def quality_table(
    manifest: pd.DataFrame, features: Mapping[str, Mapping[str, Floats]], measures: Sequence[str]
) -> pd.DataFrame:
    """A row for each image with a usable face."""
    portraits = pd.DataFrame.from_dict(dict(features[PORTRAIT]), "index", float, list(PORTRAIT_MEASURES))
    for name in measures:
        portraits[name] = pd.Series({key: float(score[0]) for key, score in features[name].items()})
    rows = manifest[["id", "path", "label"]].assign(type=image_types(manifest))
    return rows.join(portraits, on="id", how="inner")


def report_quality(
    report: Report, table: pd.DataFrame, reference: pd.DataFrame | None, measures: Sequence[str], faces: Dataset | None
) -> dict[str, Any]:
    """`faces` is the dataset if its images may be shown."""
    report.heading("Image quality")
    write_table(table, report.folder / "tables" / "quality-by-image.csv")
    by_type = table.groupby("type", sort=False)
    medians = by_type[[*measures, *PORTRAIT_MEASURES]].median()
    shown = medians.rename(columns=AXES).reset_index()
    shown.insert(1, "images", by_type.size().to_numpy())
    report.table("quality", shown, "Medians. A higher quality score is better.")
    summary = {"medians": medians.astype(object).where(medians.notna(), None).to_dict("index"), "kl_divergence": {}}

    for name in measures:
        panels: dict[str, dict[str, Floats]] = {}
        for label, title in (("bonafide", "bona fide images"), ("morph", "morphs")):
            groups = _groups(table[table["label"] == label], name)
            if (
                groups
                and reference is not None
                and len(theirs := reference[reference["label"] == label][name].dropna())
            ):
                divergences = {kind: kl_divergence(theirs.to_numpy(), values) for kind, values in groups.items()}
                summary["kl_divergence"].setdefault(name, {}).update(divergences)
                groups[f"reference {title}"] = theirs.to_numpy()
            panels |= {f"{name} of {title}": groups} if groups else {}
        if panels:
            report.figure(name, density_figure(panels), f"The distribution of {name} scores.")
    if summary["kl_divergence"]:
        divergences = pd.DataFrame(summary["kl_divergence"]).rename_axis("type").reset_index()
        caption = "KL(reference || this type) in nats, against the reference's images of the same class."
        report.table("kl-divergence", divergences, caption)

    panels = {axis: _groups(table, name) for name, axis in AXES.items()}
    report.figure("portraits", density_figure(panels), "Pose, eyes, size and sharpness.")
    if faces is None:
        report.text("Imported people's faces are not shown. --show-faces adds them.")
    elif measures:
        extremes = [_extremes(faces, rows, measures[0]) for _, rows in table.dropna(subset=measures[0]).groupby("type")]
        report.gallery(extremes, f"The lowest, median and highest {measures[0]} of each type.")
    return summary


def _groups(table: pd.DataFrame, column: str) -> dict[str, Floats]:
    return {
        str(kind): rows[column].to_numpy() for kind, rows in table.dropna(subset=column).groupby("type", sort=False)
    }


def _extremes(dataset: Dataset, rows: pd.DataFrame, measure: str) -> list[tuple[str, np.ndarray]]:
    chosen = rows.sort_values(measure).iloc[[0, len(rows) // 2, -1]].to_dict("records")
    return [(f"{row['type']}, {row[measure]:.3f}", thumbnail(dataset.image(row["path"]))) for row in chosen]
