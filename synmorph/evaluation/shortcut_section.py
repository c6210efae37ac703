"""The report's part on shortcuts."""

from collections.abc import Mapping
from typing import Any

from synmorph.evaluation.report import Report
from synmorph.evaluation.report_tables import Column, Record
from synmorph.evaluation.shortcuts import COLUMNS, FOLDS, LEAK


def report_shortcuts(report: Report, found: Mapping[str, Mapping[str, Any]]) -> None:
    """Add what `audit` found."""
    report.heading("Shortcuts")
    if not found:
        report.text("Not audited: the dataset has no morphs.")
    rows = [
        {"type": kind, "bonafide_images": own["bonafide"], "morph_images": own["morph"]}
        | {
            key: value
            for name in COLUMNS
            for key, value in ((name, own[name]), (f"{name} by chance", own["chance"][name]))
        }
        | {"shortcut": ", ".join(own["leaks"]) or "none found"}
        for kind, own in found.items()
        if "leaks" in own
    ]
    if rows:
        columns = [Column("type", "Morphs"), Column("bonafide_images", "Bona fide images")]
        columns += [Column("morph_images", "Morph images"), *map(_auc, COLUMNS), Column("shortcut", "Shortcut")]
        caption = (
            "The AUC with which a random forest tells morphs from bona fides by the top corners, the colours or the "
            f"file's length alone, over {FOLDS} folds of people. An AUC counts as a shortcut if it is over {LEAK} and "
            "over what chance can reach in a sample of this size."
        )
        report.table("shortcuts", rows, columns, caption)
    for kind, own in found.items():
        if "not_audited" in own:
            report.text(f"Not audited: {kind}, because {own['not_audited']}.", warning=True)
    if leaks := [f"{kind} by {name}" for kind, own in found.items() for name in own.get("leaks", ())]:
        report.text(f"A detector could learn these in place of morphing: {', '.join(leaks)}.", warning=True)


def _auc(name: str) -> Column:
    def chance(row: Record) -> str:
        return f"chance: up to {row[f'{name} by chance']:.2f}"

    return Column(name, name.capitalize(), "{:.2f}".format, chance)
