"""The tables and plots of attack strength, for a dataset's report and for `metrics map`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from synmorph.evaluation import published, wording
from synmorph.evaluation.plots import map_plot, save_plot
from synmorph.evaluation.report import Report
from synmorph.evaluation.report_tables import Column, Record, difference_cells, rate, with_limits
from synmorph.io.output_folder import OutputFolder

Summary = Mapping[str, Any]

_RATES = {"mmpmr": "MMPMR", "prodavg_mmpmr": "ProdAvg-MMPMR", "fmmpmr": "FMMPMR", "rmmr": "RMMR"}
_METHOD = Column("method", "Method")
_IN_LOSS = " * This recogniser is in the method's loss, so the figure overstates the attack."
_ANY_IN_LOSS = " * One of the recognisers is in the method's loss, so the figure may overstate the attack."


def report_attacks(report: Report, attack: Summary | None, sotamd: bool) -> None:
    """Add a dataset's attack strength, from a `Vulnerability` summary that holds a `comparison`."""
    report.heading("Attack strength")
    if attack is None:
        report.text("No morph has a probe for both of its parents, so attack strength cannot be measured.")
        return
    fewest, most = attack["probes_per_parent"]
    probes = wording.counted(most, "probe") if fewest == most else f"{fewest} to {most} probes"
    report.text(
        f"Each morph is compared with {probes} of each parent, and never with an image that it was made from. "
        "More probes give a higher MMPMR."
    )
    if attack["left_out"]:
        morphs = wording.counted(attack["left_out"], "morph")
        report.text(f"The figures leave out {morphs} of which a parent is unknown or has no probe.", warning=True)
    if unknown := [method for method, own in attack["types"].items() if own["in_loss"] is None]:
        text = f"synmorph does not know how {wording.listed(unknown)} morphs were made, so it cannot mark their loss."
        report.text(text, warning=True)
    if attack["comparison"]["methods"]:
        _report_comparison(report, attack)
    _report_potential(report, attack, sotamd)


def write_map_report(summary: Summary, sotamd: bool, folder: OutputFolder) -> None:
    report = Report("Attack potential")
    recognisers = wording.listed(summary["recognisers"])
    report.answer(
        [
            f"{method}: of {wording.counted(own['morphs'], 'morph')}, {wording.percent(own['map'][0][-1])} match a "
            f"probe of each parent on every recogniser ({recognisers})."
            for method, own in _methods(summary).items()
        ]
    )
    for warning in summary["warnings"]:
        report.text(warning, warning=True)
    _report_potential(report, summary, sotamd)
    report.write(folder, summary)


def write_map_plot(summary: Summary, sotamd: bool, path: str | Path) -> None:
    matrices = {f"{method} ({own['morphs']:,})": own["map"] for method, own in _methods(summary).items()}
    reference = {f"{published.SOTAMD_NAME} ({published.SOTAMD_MORPHS:,})": published.SOTAMD_MAP} if sotamd else {}
    save_plot(map_plot(matrices | reference, f"MAP (% of morphs)\n{_thresholds(summary)}"), path)


def _report_comparison(report: Report, attack: Summary) -> None:
    comparison, names = attack["comparison"], list(attack["recognisers"])
    rows = []
    for method, own in comparison["methods"].items():
        row = {"method": method, "pairs": comparison["pairs"]} | with_limits("judges", own["mmpmr"], own["interval"])
        for name, found in own["recognisers"].items():
            row |= with_limits(f"mmpmr_{name}", found["mmpmr"], found["interval"])
            row[f"in_loss_{name}"] = attack["types"][method]["recognisers"][name]["in_loss"]
        rows.append(row | difference_cells("behind", own.get("behind")))
    judges = wording.listed(comparison["judges"])
    columns = [
        _METHOD,
        *(Column(f"mmpmr_{name}", f"On {name}", wording.percent, None, f"in_loss_{name}") for name in names),
    ]
    columns += [rate("judges", f"On {judges} at once")] * (len(comparison["judges"]) > 1)
    columns += [Column("behind", "Behind the first (points)", wording.points)]
    columns += [Column("behind_significant", "More than chance")]
    caption = (
        f"MMPMR on the same {wording.counted(comparison['pairs'], 'pair')} of {wording.people(comparison['people'])} "
        f"for every method, ranked on {judges}. Under each figure is its 95% interval over people."
    )
    starred = any(row[f"in_loss_{name}"] for row in rows for name in names)
    report.table("attack-comparison", rows, columns, caption + _IN_LOSS * starred)


def _report_potential(report: Report, summary: Summary, sotamd: bool) -> None:
    methods, unmorphed = _methods(summary), summary.get("unmorphed", {}).get("types", {})
    rates, gmaps, plots = [], [], {}
    for method, own in methods.items():
        parents = unmorphed.get(method)
        for name, found in own["recognisers"].items():
            row = {
                "method": method,
                "recogniser": name,
                "in_loss": found.get("in_loss", False),
                "morphs": own["morphs"],
            }
            row |= {key: found[key] for key in (*_RATES, "failures", "comparisons")}
            rates.append(row | {f"{key}_unmorphed": parents["recognisers"][name][key] for key in _RATES if parents})
        name, least = min(
            own["recognisers"].items(), key=lambda one: (one[1]["fmmpmr_all_pairs"] or 0) * (1 - one[1]["ftar"])
        )
        row = {"method": method, "in_loss": bool(own.get("in_loss")), "gmap": own["gmap"], "recogniser": name}
        row |= {key: least[key] for key in ("fmmpmr_all_pairs", "ftar")}
        gmaps.append(row | ({"gmap_unmorphed": parents["gmap"]} if parents else {}))
        matrices = {method + " *" * row["in_loss"]: own["map"]} | ({"unmorphed": parents["map"]} if parents else {})
        title = f"MAP (%) of {wording.counted(own['morphs'], 'morph')}\n{_thresholds(summary)}"
        plots[f"map {method}"] = map_plot(matrices, title)

    starred = any(row["in_loss"] for row in rates)
    columns = [_METHOD, Column("recogniser", "Recogniser", starred="in_loss"), Column("morphs", "Morphs")]
    columns += [_beside_unmorphed(key, name) for key, name in _RATES.items()]
    caption = "Every morph of each method. The methods may have different pairs of people here."
    if unmorphed:
        caption += " The unmorphed figure is what a parent's own photo scores in the morph's place."
    if any(row["failures"] for row in rates):
        columns.append(Column("failures", "Failed comparisons", detail=lambda row: f"of {row['comparisons']:,}"))
        caption += (
            " MMPMR counts a failure to acquire as no match, and ProdAvg-MMPMR and FMMPMR leave it out. "
            "RMMR does the first for morphs and the second for people's own photos."
        )
    report.table("attack-rates", rates, columns, caption + _IN_LOSS * starred)

    columns = [_METHOD, _beside_unmorphed("gmap", "G-MAP", "in_loss"), Column("recogniser", "Fooled least")]
    columns += [rate("fmmpmr_all_pairs", "Pairs of probes that match"), rate("ftar", "Failed comparisons")]
    caption = "G-MAP is the share of pairs of probes that match, times the share of comparisons that did not fail."
    report.table("g-map", gmaps, columns, caption + _ANY_IN_LOSS * starred)

    if sotamd:
        title = f"MAP (%) of {published.SOTAMD_MORPHS:,} published morphs"
        plots["map published"] = map_plot({published.SOTAMD_NAME: published.SOTAMD_MAP}, title)
    caption = "MAP. Row r, column c: the morphs that match at least r probes of each parent on at least c recognisers."
    report.plots(plots, caption + _ANY_IN_LOSS * starred)
    if sotamd:
        report.text(f"{published.SOTAMD_NAME}: {published.SOTAMD_CREDIT}")


def _beside_unmorphed(key: str, header: str, starred: str | None = None) -> Column:
    def unmorphed(row: Record) -> str:
        share = row.get(f"{key}_unmorphed")
        return f"unmorphed {wording.percent(share)}" if share is not None and share == share else ""

    return Column(key, header, wording.percent, unmorphed, starred)


def _methods(summary: Summary) -> Mapping[str, Summary]:
    return summary["types"] or {"Morphs": summary}


def _thresholds(summary: Summary) -> str:
    return "Thresholds: " + ", ".join(f"{name} {own['threshold']:.4g}" for name, own in summary["recognisers"].items())
