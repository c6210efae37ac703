"""The report's part on shortcuts."""

from typing import Any

import pandas as pd

from synmorph.evaluation.report import Report
from synmorph.evaluation.shortcuts import COLUMNS, FOLDS

LEAK = 0.6


def report_shortcuts(report: Report, found: dict[str, dict[str, Any]]) -> dict[str, dict[str, Any]]:
    report.heading("Shortcuts")
    if not found:
        report.text(f"The audit needs bona fide images of {2 * FOLDS} people, and morphs of one type of as many.")
        return found
    caption = (
        "How well a random forest reads the label from the top corners, the colours' means and spreads, or the file's "
        f"length: AUC or 1 - AUC, over {FOLDS} folds of people. 0.5 is chance."
    )
    report.table("shortcuts", pd.DataFrame.from_dict(found, "index").rename_axis("type").reset_index(), caption)
    if leaks := [f"{kind} by {name}" for kind, aucs in found.items() for name in COLUMNS if aucs[name] > LEAK]:
        report.text(f"A detector could learn these in place of morphing: {', '.join(leaks)}.", warning=True)
    return found
