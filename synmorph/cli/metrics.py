"""`synmorph metrics`."""

import functools
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

from synmorph.cli.output import JsonFlag, print_json, print_table

app = typer.Typer(help="Measure score files from any recogniser or detector.", no_args_is_help=True)

Summary = dict[str, Any]
PlotOption = Annotated[Path | None, typer.Option(help="Draw the result into this .pdf, .svg or .png file.")]


@app.command("map")
def map_(
    scores: Annotated[Path, typer.Argument(help="A folder of <recogniser>.txt files, or a scored CSV of trials.")],
    frs: Annotated[Path, typer.Option(help='A JSON file of {"recogniser": [threshold, is_similarity]}.')],
    plot: PlotOption = None,
    sotamd: Annotated[bool, typer.Option("--sotamd", help="Add the published SOTAMD matrix to the plot.")] = False,
    as_json: JsonFlag = False,
) -> None:
    """Morphing attack potential: the MAP matrix, MMPMR and its relatives."""
    from synmorph.api.metrics import map_metrics

    if sotamd and not plot:
        raise typer.BadParameter("--sotamd needs --plot FILE.")
    _report(map_metrics(scores, frs, plot=plot, sotamd=sotamd), print_json if as_json else _print_map)


@app.command()
def det(
    scores: Annotated[Path, typer.Argument(help="A CSV of label (bonafide or morph) and score (higher means morph).")],
    dev: Annotated[Path | None, typer.Option(help="Scores on which to choose thresholds, in the same form.")] = None,
    threshold: Annotated[float | None, typer.Option(help="Also count the errors at this threshold.")] = None,
    intervals: Annotated[bool, typer.Option(help="Bootstrap 95% intervals over identities.")] = True,
    resamples: Annotated[int, typer.Option(min=0, help="Of the bootstrap.")] = 1000,
    seed: Annotated[int, typer.Option(help="Of the bootstrap.")] = 0,
    negate: Annotated[bool, typer.Option("--negate", help="Negate scores in which higher means bona fide.")] = False,
    allow_reversed: Annotated[bool, typer.Option("--allow-reversed", help="Accept an AUC far under 0.5.")] = False,
    plot: PlotOption = None,
    as_json: JsonFlag = False,
) -> None:
    """A detector's error rates: EER, AUC, MACER and BPCER, by attack type and by group."""
    from synmorph.api.metrics import det_metrics

    summary = det_metrics(
        scores,
        dev,
        threshold=threshold,
        resamples=resamples if intervals else 0,
        seed=seed,
        negate=negate,
        allow_reversed=allow_reversed,
        plot=plot,
    )
    _report(summary, print_json if as_json else _print_det)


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
        print(f"{name}: {_classes(part['counts'])}")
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


def _det_rows(part: Summary) -> dict[str, tuple[str, ...]]:
    """Each row's label, and its path in the summary."""
    at = "" if part["eer"] is None else f", at threshold {part['eer_threshold']:.6g}"
    rows: dict[str, tuple[str, ...]] = {f"EER{at}": ("eer",), "AUC": ("auc",)}
    for rate, fixed in (("bpcer", "macer"), ("macer", "bpcer")):
        key = f"{rate}_at_{fixed}"
        rows |= {f"{rate.upper()} at {fixed.upper()} {100 * float(limit):g}%": (key, limit) for limit in part[key]}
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
