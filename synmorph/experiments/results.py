"""An experiment's outcomes as rows of tables."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from synmorph.datasets.pseudonyms import Pseudonyms
from synmorph.evaluation.error_rates import POOL, Summary, operating_point
from synmorph.evaluation.report_tables import with_limits
from synmorph.evaluation.trial_columns import trial_column, with_columns
from synmorph.experiments.grid import Cell, Outcome

ResultRow = dict[str, Any]

SCORES = "scores"
_SHARED = ["image", "probe", "label", "type", "identity", "identity_b"]


def score_table_name(cell: Cell, condition: object = None) -> str:
    model = "{detector}/{training}/seed-{seed}" if cell.recipe else "{detector}"
    return f"{SCORES}/{model.format_map(cell.names)}/{cell.test}{f'.{condition}' if condition else ''}.csv"


def score_table(outcome: Outcome, scores: Any, columns: Sequence[str]) -> pd.DataFrame:
    """Return a table that `synmorph metrics det` reads, with those of the manifest's `columns` that the dataset has.

    Generated images are named by their paths in the dataset. Real people and their images get pseudonyms, unless
    `columns` holds `identity` or `id`.
    """
    cell, manifest = outcome.cell, outcome.cell.dataset.manifest
    trials, shown = cell.trials, [*_SHARED, "group"]
    if not cell.dataset.is_synthetic:
        hidden, shown = Pseudonyms(manifest).apply(trials), list(_SHARED)
        if "identity" not in columns:
            trials = trials.assign(identity=hidden["identity"], identity_b=hidden["identity_b"])
        if "id" not in columns:
            trials = trials.assign(image=hidden["image_id"], probe=hidden["probe_id"])
    named = [name for name in columns if name in manifest and name not in _SHARED[2:]]
    table = with_columns(trials, manifest, named)[list(dict.fromkeys([*shown, *map(trial_column, named)]))]
    table = table.drop(columns=[] if cell.is_differential else "probe").assign(score=scores)
    if outcome.threshold is None:
        return table
    return table.assign(is_morph=table["score"].astype("Float64") >= outcome.threshold)


def result_rows(cell: Cell, summary: Summary) -> list[ResultRow]:
    """Return a row for each morph type against all bona fides, and one for their pool if there are several."""
    point = operating_point(summary["at_threshold"])
    parts = summary["types"] | ({POOL: summary} if len(summary["types"]) > 1 else {})
    return [
        cell.names
        | {"type": kind, "people": part["people"]}
        | {f"{label}_images": count for label, count in part["images"].items()}
        | part["counts"]
        | {"failures": sum(part["failures"].values())}
        | interval(part, "eer")
        | interval(part, "auc")
        | {f"bpcer@macer={limit}": part["bpcer_at_macer"][limit] for limit in ("0.1", "0.05")}
        | {"threshold": part["at_threshold"][point]["threshold"]}
        | interval(part, "at_threshold", point, "macer")
        | interval(part, "at_threshold", point, "bpcer")
        | {"overlap": overlap_words(cell) or ("none" if cell.recipe else "unknown")}
        for kind, part in parts.items()
    ]


def overlap_words(cell: Cell) -> str:
    return ", ".join(f"{kind} {count:,}" for kind, count in cell.overlap.items())


def model_row(outcome: Outcome) -> ResultRow:
    """Describe a model: what it is, and how it was trained if the experiment trained it."""
    cell, row = outcome.cell, {key: outcome.cell.names[key] for key in ("detector", "training", "seed")}
    row |= {"model": outcome.model.name if outcome.model else "score file", "threshold": outcome.threshold}
    if not (cell.recipe and outcome.model):
        return row
    settings, record = outcome.model.info.settings, outcome.model.info.training
    labels, history = cell.recipe.train["label"], record["history"] or [{}]
    network = settings.get("backbone", "") + ("" if settings.get("pretrained", True) else ", from scratch")
    return row | {
        "folder": cell.folder,
        "network": network or settings.get("recogniser"),
        "bonafide": int((labels == "bonafide").sum()),
        "morph": int((labels == "morph").sum()),
        "optimiser": " ".join(map(str, settings.get("optimiser", []) + settings.get("learning_rate", []))) or None,
        "images_seen": history[-1].get("images"),
        "first_loss": history[0].get("loss"),
        "last_loss": history[-1].get("loss"),
        "dev_eer": record["dev"]["eer"],
    }


def interval(summary: Mapping[str, Any], *path: str) -> ResultRow:
    """Return the figure at a path in a summary of error rates, with the ends of its interval."""
    value: Any = summary
    ends = summary.get("intervals")
    for step in path:
        value, ends = value[step], ends and ends[step]
    return with_limits(path[-1], value, ends)
