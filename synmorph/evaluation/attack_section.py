"""The report's part on attack strength."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from synmorph.config.build import Config
from synmorph.datasets.info import DatasetInfo
from synmorph.evaluation import published
from synmorph.evaluation.plots import map_figure
from synmorph.evaluation.report import Report, percent
from synmorph.io.settings import validate
from synmorph.recognition.catalogue import RECOGNISERS

RATES = {"mmpmr": "MMPMR", "prodavg_mmpmr": "ProdAvg-MMPMR", "fmmpmr": "FMMPMR", "rmmr": "RMMR"}
PANELS = 4  # MAP matrices in a row


def in_the_loss(info: DatasetInfo, method: str, recogniser: str) -> bool:
    """Whether synmorph optimised this method's morphs for this recogniser, or for another with its weights."""
    config = validate(Config, info.config or {})
    if not info.config or method not in config.morphs.methods:
        return False
    return _weights_of(recogniser) in map(_weights_of, config.loss_recognisers(method, of_photos=bool(info.imported)))


def _weights_of(recogniser: str) -> str:
    return RECOGNISERS[recogniser].models[0] if recogniser in RECOGNISERS else recogniser


def report_attacks(report: Report, summary: dict[str, Any] | None, info: DatasetInfo, sotamd: bool) -> None:
    """Also marks `in_loss` in the summary."""
    report.heading("Attack strength")
    if summary is None:
        report.text("No morph has a probe for both of its parents, so attack strength cannot be measured.")
        return
    methods, unmorphed = summary["types"], summary["unmorphed"]["types"]
    for method, found in methods.items():
        for name, rates in found["recognisers"].items():
            rates["in_loss"] = in_the_loss(info, method, name)
    report.text(
        "Each morph is compared with probes of both of its parents, never with a parent image. The unmorphed figure "
        "is what a parent's own photo scores in the morph's place: only what lies above it is due to morphing."
    )
    if summary["left_out"]:
        report.text(f"{summary['left_out']:,} morphs are left out: a parent is unknown or has no probe.", warning=True)

    table = pd.DataFrame(
        {"method": method, "recogniser": name, "in its loss": rates["in_loss"], "morphs": found["morphs"]}
        | _beside(rates, unmorphed[method]["recognisers"][name], RATES)
        | {"failed comparisons": rates["failures"]}
        for method, found in methods.items()
        for name, rates in found["recognisers"].items()
    )
    caption = "A recogniser that was in a morph's loss overstates it. Judge by the others."
    report.table("attack-rates", table, caption, _percentages(RATES))
    table = pd.DataFrame(
        {"method": method} | _beside(found, unmorphed[method], {"gmap": "G-MAP"}) for method, found in methods.items()
    )
    report.table("g-map", table, "G-MAP: the rate on the recogniser that is fooled least.", _percentages({"": "G-MAP"}))

    matrices: dict[str, Any] = {}
    for method, found in methods.items():
        optimised = any(rates["in_loss"] for rates in found["recognisers"].values())
        matrices |= {method + " *" * optimised: found["map"], f"{method}, unmorphed": unmorphed[method]["map"]}
    _report_matrices(report, matrices, list(summary["recognisers"]), sotamd)


def _report_matrices(report: Report, matrices: Mapping[str, Any], recognisers: Sequence[str], sotamd: bool) -> None:
    caption = f"MAP (ISO/IEC 20059) in percent, on {', '.join(recognisers)}. * One of them was in the method's loss."
    reference = {published.SOTAMD_NAME: published.SOTAMD_MAP} if sotamd else {}
    names = list(matrices)
    for start in range(0, len(names), PANELS):
        figure = map_figure({name: matrices[name] for name in names[start : start + PANELS]} | reference)
        report.figure(f"map-{start // PANELS + 1}", figure, caption)
    if sotamd:
        report.text(f"{published.SOTAMD_NAME}: {published.SOTAMD_CREDIT}")


def _beside(morphed: Mapping[str, Any], unmorphed: Mapping[str, Any], rates: Mapping[str, str]) -> dict[str, Any]:
    cells: dict[str, Any] = {}
    for key, name in rates.items():
        cells |= {name: morphed[key], f"{name} unmorphed": unmorphed[key]}
    return cells


def _percentages(rates: Mapping[str, str]) -> dict[str, Any]:
    return {column: percent for name in rates.values() for column in (name, f"{name} unmorphed")}
