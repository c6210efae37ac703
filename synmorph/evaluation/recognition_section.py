"""The report's part on identities: are mated samples alike, and different people unlike?"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from synmorph.evaluation import wording
from synmorph.evaluation.densities import density_plot
from synmorph.evaluation.embedded import Embedded
from synmorph.evaluation.report import Report
from synmorph.evaluation.report_tables import Column, whole
from synmorph.evaluation.thresholds import matches
from synmorph.recognition.operating_points import Threshold


def report_recognition(
    report: Report, trials: pd.DataFrame, recognisers: Mapping[str, Embedded], thresholds: Mapping[str, Threshold]
) -> dict[str, Any]:
    genuine = trials[trials["label"] == "bonafide"]
    summary: dict[str, dict[str, Any]] = {}
    plots = {}
    for name, seen in recognisers.items():
        threshold, strangers = thresholds[name], seen.between_people()
        scored = genuine.assign(distance=seen.distances(genuine["image_id"], genuine["probe_id"]))
        scored = scored.dropna(subset="distance")
        summary[name] = {
            "metric": seen.metric,
            "threshold": threshold.model_dump(),
            "mated": _distribution(scored["distance"].to_numpy(), threshold),
            "non_mated": _distribution(strangers, threshold),
        }
        groups = {f"mated, {kind}": rows["distance"].to_numpy() for kind, rows in scored.groupby("probe_kind")}
        if groups := groups | ({"different people": strangers} if len(strangers) else {}):
            plot = density_plot(groups, f"{seen.metric} distance", report.palette, name, threshold.distance)
            plots[f"distances {name}"] = plot

    report.heading("Identities")
    rows = [{"recogniser": name, "metric": found["metric"]} | found["threshold"] for name, found in summary.items()]
    recogniser = Column("recogniser", "Recogniser")
    columns = [recogniser, Column("metric", "Distance"), Column("distance", "Threshold")]
    columns += [
        Column("fmr", "For an FMR of", wording.limit),
        Column("pairs", "Set on pairs", whole),
        Column("source", "Source"),
    ]
    report.table("thresholds", rows, columns, "Two images match at a distance under the recogniser's threshold.")
    rows = [
        {"recogniser": name, "comparison": label} | found[key]
        for name, found in summary.items()
        for label, key in (("a person and their own probe", "mated"), ("two people", "non_mated"))
    ]
    columns = [recogniser, Column("comparison", "Between"), Column("pairs", "Pairs"), Column("p5", "5th percentile")]
    columns += [Column("median", "Median"), Column("p95", "95th percentile")]
    columns += [Column("match_rate", "Match", lambda share: wording.percent(share, 2))]
    caption = (
        "Distances. If two people match more often than the threshold's FMR, the people look alike, which flatters "
        "every attack figure."
    )
    report.table("distances", rows, columns, caption)
    report.plots(plots, "Distances of mated pairs and of different people, with the number of pairs in brackets.")
    return summary


def _distribution(distances: np.ndarray, threshold: Threshold) -> dict[str, Any]:
    if not len(distances):
        return {"pairs": 0} | dict.fromkeys(["p5", "median", "p95", "match_rate"])
    p5, median, p95 = np.percentile(distances, [5, 50, 95]).tolist()
    rate = float(matches(distances, threshold.distance, is_similarity=False).mean())
    return {"pairs": len(distances), "p5": p5, "median": median, "p95": p95, "match_rate": rate}
