"""The report's part on identities: are mated samples alike, and different people unlike?"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from synmorph.evaluation.densities import density_figure
from synmorph.evaluation.embedded import Embedded
from synmorph.evaluation.report import Report, percent
from synmorph.evaluation.thresholds import matches
from synmorph.recognition.operating_points import Threshold


def report_recognition(
    report: Report, trials: pd.DataFrame, recognisers: Mapping[str, Embedded], thresholds: Mapping[str, Threshold]
) -> dict[str, Any]:
    genuine = trials[trials["label"] == "bonafide"]
    summary: dict[str, dict[str, Any]] = {}
    panels, marks = {}, {}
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
            panels[label := f"{seen.metric} distance on {name}"], marks[label] = groups, threshold.distance

    report.heading("Identities")
    columns = {"threshold": "distance", "for an FMR of": "fmr", "set on pairs": "pairs", "source": "source"}
    rows = [
        {"recogniser": name, "metric": found["metric"]}
        | {ours: found["threshold"][key] for ours, key in columns.items()}
        for name, found in summary.items()
    ]
    caption = "Two images match at a distance under the threshold."
    report.table("thresholds", pd.DataFrame(rows), caption, {"for an FMR of": lambda rate: f"{100 * rate:g}%"})
    rows = [
        {"recogniser": name, "comparison": label} | found[key]
        for name, found in summary.items()
        for label, key in (("enrolment image and own probe", "mated"), ("two people's enrolment images", "non_mated"))
    ]
    caption = (
        "Where more people match than the threshold's FMR, they look alike, and that flatters every attack figure."
    )
    table = pd.DataFrame(rows).rename(columns={"match_rate": "match"})
    report.table("distances", table, caption, {"match": lambda share: percent(share, 2)})
    if panels:
        report.figure("distances", density_figure(panels, marks), "Mated and non-mated distances.")
    return summary


def _distribution(distances: np.ndarray, threshold: Threshold) -> dict[str, Any]:
    if not len(distances):
        return {"pairs": 0} | dict.fromkeys(["p5", "median", "p95", "match_rate"])
    p5, median, p95 = np.percentile(distances, [5, 50, 95]).tolist()
    rate = float(matches(distances, threshold.distance, is_similarity=False).mean())
    return {"pairs": len(distances), "p5": p5, "median": median, "p95": p95, "match_rate": rate}
