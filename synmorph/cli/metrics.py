"""`synmorph metrics`."""

import functools
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

from synmorph.cli.output import JsonFlag, print_json, print_table
from synmorph.evaluation import wording

app = typer.Typer(help="Measure score files from any recogniser or detector.", no_args_is_help=True)

Summary = dict[str, Any]
PlotOption = Annotated[Path | None, typer.Option(help="Draw the result into this .pdf, .svg or .png file.")]
OutOption = Annotated[
    Path | None, typer.Option("--out", "-o", help="A folder for a report, with each table as LaTeX and CSV.")
]
MorphLabel = Annotated[
    int | None, typer.Option(min=0, max=1, metavar="0|1", help="For labels 0 and 1: the one that means morph.")
]


@app.command("map")
def map_(
    scores: Annotated[Path, typer.Argument(help="A folder of <recogniser>.txt files, or a scored CSV of trials.")],
    frs: Annotated[Path, typer.Option(help='A JSON file of {"recogniser": [threshold, is_similarity]}.')],
    plot: PlotOption = None,
    sotamd: Annotated[bool, typer.Option("--sotamd", help="Add the published SOTAMD matrix to the plot.")] = False,
    out: OutOption = None,
    morph_label: MorphLabel = None,
    allow_reversed: Annotated[
        bool, typer.Option("--allow-reversed", help="Accept scores that look the wrong way round.")
    ] = False,
    as_json: JsonFlag = False,
) -> None:
    """Morphing attack potential: the MAP matrix, MMPMR and its relatives."""
    from synmorph.api.metrics import map_metrics

    if sotamd and not (plot or out):
        raise typer.BadParameter("--sotamd needs --plot FILE or --out FOLDER.")
    summary = map_metrics(
        scores, frs, plot=plot, sotamd=sotamd, out=out, morph_label=morph_label, allow_reversed=allow_reversed
    )
    _report(summary, print_json if as_json else _print_map)


@app.command()
def det(
    scores: Annotated[
        list[Path],
        typer.Argument(help="Tables of label (bonafide or morph) and score (higher means morph), one for a detector."),
    ],
    dev: Annotated[
        list[Path] | None, typer.Option(help="Scores on which to choose thresholds; one for each score file.")
    ] = None,
    threshold: Annotated[
        list[float] | None, typer.Option(help="Also count the errors at this threshold; once, or for each file.")
    ] = None,
    group: Annotated[str | None, typer.Option(help="The column whose groups are compared; by default group.")] = None,
    morph_label: MorphLabel = None,
    intervals: Annotated[bool, typer.Option(help="Give 95% intervals over people.")] = True,
    resamples: Annotated[int, typer.Option(min=0, help="The number of draws behind an interval.")] = 1000,
    seed: Annotated[int, typer.Option(help="The seed of those draws.")] = 0,
    negate: Annotated[bool, typer.Option("--negate", help="Negate scores in which higher means bona fide.")] = False,
    allow_reversed: Annotated[bool, typer.Option("--allow-reversed", help="Accept an AUC far under 0.5.")] = False,
    plot: PlotOption = None,
    out: OutOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Detectors' error rates by attack type and by group. Several detectors are also compared in pairs."""
    from synmorph.api.metrics import det_metrics

    summary = det_metrics(
        scores,
        dev or None,
        threshold=threshold or None,
        group=group,
        morph_label=morph_label,
        resamples=resamples if intervals else 0,
        seed=seed,
        negate=negate,
        allow_reversed=allow_reversed,
        plot=plot,
        out=out,
    )
    _report(summary, print_json if as_json else _print_det if len(scores) == 1 else _print_comparison)


def _report(summary: Summary, show: Callable[[Summary], None]) -> None:
    show(summary)
    for warning in summary["warnings"]:
        print(f"Warning: {warning}", file=sys.stderr)


def _print_map(summary: Summary) -> None:
    columns = {"mmpmr": "MMPMR", "prodavg_mmpmr": "ProdAvg-MMPMR", "fmmpmr": "FMMPMR", "rmmr": "RMMR"}
    for name, part in _parts(summary):
        print(f"{name}: {part['morphs']:,} morphs, G-MAP {_percent(part['gmap'])}")
        header = ["MAP: attempts \\ recognisers", *(str(count + 1) for count in range(len(part["recognisers"])))]
        print_table(header, [[row, *map(_percent, shares)] for row, shares in enumerate(part["map"], 1)])
        rows = [
            [frs, *(_percent(rates[key]) for key in columns), f"{rates['failures']:,} of {rates['comparisons']:,}"]
            for frs, rates in part["recognisers"].items()
        ]
        print_table(["recogniser", *columns.values(), "failures to acquire"], rows)


def _print_det(summary: Summary) -> None:
    for name, part in _parts(summary):
        print(f"{name}: {wording.sample(part)}")
        columns = {"rate": functools.partial(_cell, part)}
        if "intervals" in part:
            columns[f"95% interval, by {summary['bootstrap']['unit']}"] = functools.partial(_cell, part["intervals"])
        if any(part["failures"].values()):
            print(f"Failures to acquire, not counted above: {_classes(part['failures'])}")
            columns["with failures called morphs"] = functools.partial(_cell, part["with_failures"])
        rows = [[label, *(cell(path) for cell in columns.values())] for label, path in _det_rows(part).items()]
        print_table(["", *columns], rows)
    if (worst := summary["worst_type"]) is not None:
        print(f"Worst type: {worst}, with an EER of {_percent(summary['types'][worst]['eer'])}")
    _print_gaps(summary)
    if any(None in part[key].values() for _, part in _parts(summary) for key in ("bpcer_at_macer", "macer_at_bpcer")):
        print("A rate at a fixed limit is left out where there are too few images: 1% takes 100.")
    print("MACER: morphs missed. BPCER: bona fides rejected, which ISO/IEC 20059 and NIST call BSCER.")


def _print_gaps(summary: Summary, prefix: str = "") -> None:
    gaps = summary["group_gaps"]
    threshold = summary["at_threshold"][gaps["at_threshold"]]["threshold"]
    for rate in filter(gaps.get, ("macer", "bpcer")):
        gap = gaps[rate]
        print(
            f"{prefix}Gap in {rate.upper()} at threshold {threshold:.6g}: {gap['highest']} lies above {gap['lowest']} "
            f"by {wording.gap(gap)}{_verdict(gap)}."
        )


def _print_comparison(summary: Summary) -> None:
    print(*summary["answer"], sep="\n")
    rows = []
    for name, own in summary["detectors"].items():
        point = own["group_gaps"]["at_threshold"]
        paths = [("eer",), ("auc",), ("at_threshold", point, "macer"), ("at_threshold", point, "bpcer")]
        for kind, part in _parts(own):
            cells = [
                _cell(part, path) + (f" ({_cell(part['intervals'], path)})" if "intervals" in part else "")
                for path in paths
            ]
            rows.append([name, kind, *cells[:2], f"{own['at_threshold'][point]['threshold']:.6g}", *cells[2:]])
    print_table(["detector", "", "EER", "AUC", "threshold", "MACER", "BPCER (BSCER)"], rows)
    for name, own in summary["detectors"].items():
        print(f"{name}: {wording.sample(own)}")
        _print_gaps(own, f"{name}: ")
    for pair in summary["comparisons"]:
        left_out = f", without {wording.counted(pair['left_out'], 'trial')} that one of them did not score"
        print(f"\n{pair['first']} minus {pair['second']}{left_out * bool(pair['left_out'])}:")
        for rate in filter(pair.get, ("eer", "auc", "macer", "bpcer")):
            print(f"  {rate.upper()}: {wording.gap(pair[rate])}{_verdict(pair[rate])}")


def _verdict(found: Summary) -> str:
    verdicts = {None: "", True: ", which is more than chance", False: ", which could be chance"}
    return verdicts[found.get("significant")]


def _det_rows(part: Summary) -> dict[str, tuple[str, ...]]:
    """Return each row's label and its path in the summary, without the rates that the sample cannot measure."""
    at = "" if part["eer"] is None else f", at threshold {part['eer_threshold']:.6g}"
    rows: dict[str, tuple[str, ...]] = {f"EER{at}": ("eer",), "AUC": ("auc",)}
    for rate, fixed in (("bpcer", "macer"), ("macer", "bpcer")):
        key = f"{rate}_at_{fixed}"
        measured = [limit for limit, value in part[key].items() if value is not None]
        rows |= {f"{rate.upper()} at {fixed.upper()} {wording.limit(limit)}": (key, limit) for limit in measured}
    for key, name in (("pool_eer", "the pool's EER"), ("dev_eer", "dev's EER"), ("given", "the given")):
        if point := part["at_threshold"].get(key):
            for rate in ("macer", "bpcer"):
                rows[f"{rate.upper()} at {name} threshold, {point['threshold']:.6g}"] = ("at_threshold", key, rate)
    return rows


def _parts(summary: Summary) -> list[tuple[str, Summary]]:
    types = summary["types"] if len(summary["types"]) > 1 else {}  # a lone type is the pool
    named = {"Type": types, "Group": summary.get("groups", {})}
    return [("Pool", summary), *((f"{kind} {name}", part) for kind in named for name, part in named[kind].items())]


def _cell(figures: Any, path: tuple[str, ...]) -> str:
    value = functools.reduce(dict.__getitem__, path, figures)
    return " to ".join(map(_percent, value if isinstance(value, list) else [value]))


def _classes(counts: dict[str, int]) -> str:
    return f"{counts['bonafide']:,} bona fide, {counts['morph']:,} morph"


def _percent(rate: float | None) -> str:
    return "-" if rate is None else f"{rate:.2%}"
