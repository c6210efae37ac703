"""An experiment's outcomes as rows of tables."""

from typing import Any

import pandas as pd

from synmorph.evaluation.error_rates import POOL, Summary, error_rates
from synmorph.experiments.grid import Outcome

ResultRow = dict[str, Any]

SCORE_COLUMNS = ["image", "probe", "label", "type", "identity", "identity_b", "group", "score"]


def score_table(outcome: Outcome) -> pd.DataFrame:
    """As `synmorph metrics det` reads it. Paths are those inside the dataset."""
    table = outcome.scored[SCORE_COLUMNS].drop(columns=[] if outcome.info.differential else "probe")
    return table.assign(is_morph=table["score"].astype("Float64") >= outcome.info.threshold)


def result_rows(outcome: Outcome, resamples: int) -> list[ResultRow]:
    """One for each morph type against all bona fides, and one for their pool if there are several."""
    table = outcome.scored.drop(columns="group")
    summary = error_rates(table, threshold=outcome.info.threshold, resamples=resamples, allow_reversed=True)
    parts = summary["types"] | ({POOL: summary} if len(summary["types"]) > 1 else {})
    return [
        outcome.cell.names
        | {"type": kind, **part["counts"], "failures": sum(part["failures"].values())}
        | interval(part, "eer")
        | interval(part, "auc")
        | {f"bpcer@macer={limit}": part["bpcer_at_macer"][limit] for limit in ("0.1", "0.05")}
        | {rate: part["at_threshold"]["given"][rate] for rate in ("macer", "bpcer")}
        | {"overlap": ", ".join(f"{kind} {count:,}" for kind, count in outcome.cell.overlap.items()) or "none"}
        for kind, part in parts.items()
    ]


def model_row(outcome: Outcome) -> ResultRow:
    cell, settings, record = outcome.cell, outcome.info.settings, outcome.info.training
    labels, history = cell.recipe.train["label"], record["history"] or [{}]
    network = settings.get("backbone", "") + ("" if settings.get("pretrained", True) else ", from scratch")
    return {
        "detector": cell.detector,
        "training": cell.training,
        "seed": cell.seed,
        "folder": cell.model,
        "network": network or settings.get("recogniser"),
        "bonafide": int((labels == "bonafide").sum()),
        "morph": int((labels == "morph").sum()),
        "optimiser": " ".join(map(str, settings.get("optimiser", []) + settings.get("learning_rate", []))) or None,
        "images_seen": history[-1].get("images"),
        "first_loss": history[0].get("loss"),
        "last_loss": history[-1].get("loss"),
        "dev_eer": record["dev"]["eer"],
        "threshold": outcome.info.threshold,
    }


def interval(summary: Summary, figure: str) -> ResultRow:
    low, high = summary.get("intervals", {}).get(figure) or (None, None)
    return {figure: summary[figure], f"{figure}_low": low, f"{figure}_high": high}
