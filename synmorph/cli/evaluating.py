"""`synmorph evaluate` and `synmorph trials`."""

import sys
from pathlib import Path
from typing import Annotated, Literal

import typer

from synmorph.cli.options import Address, DatasetArgument, GpusPerWorker, Recognisers, Split, Workers, names_from
from synmorph.cli.output import JsonFlag, print_json, print_table

app = typer.Typer()

Attempts = Annotated[int, typer.Option(min=1, help="The most probes for each person.")]


@app.command()
def evaluate(
    dataset: DatasetArgument,
    out: Annotated[Path | None, typer.Option("--out", "-o", help="The report's folder; DATASET/report.")] = None,
    recognisers: Recognisers = None,
    quality: Annotated[str | None, typer.Option(help="Of ser-fiq and faceqnet, with commas.")] = None,
    thresholds: Annotated[Path | None, typer.Option(help="A file from `calibrate thresholds`.")] = None,
    reference: Annotated[str | None, typer.Option(help="A dataset to compare image quality with.")] = None,
    split: Split = None,
    attempts: Attempts = 10,
    sotamd: Annotated[bool, typer.Option("--sotamd", help="Draw the published SOTAMD matrix too.")] = False,
    show_faces: Annotated[bool, typer.Option("--show-faces", help="Show imported people's faces.")] = False,
    columns: Annotated[
        str | None, typer.Option(help="The manifest's columns to show for real people, such as id,original.")
    ] = None,
    workers: Workers = None,
    address: Address = None,
    gpus_per_worker: GpusPerWorker = None,
    as_json: JsonFlag = False,
) -> None:
    """Measure attack strength, identities and image quality, and write report.html."""
    from synmorph.api.evaluating import Resources, evaluate

    summary = evaluate(
        dataset,
        out,
        recognisers=names_from(recognisers),
        quality=names_from(quality),
        thresholds=thresholds,
        reference=reference,
        split=split,
        attempts=attempts,
        sotamd=sotamd,
        show_faces=show_faces,
        columns=names_from(columns),
        resources=Resources(workers, address, gpus_per_worker),
    )
    for warning in summary["warnings"]:
        print(f"Warning: {warning}", file=sys.stderr)
    if as_json:
        print_json(summary)
        return
    print(*summary["answer"], sep="\n\n")
    if attack := summary["attack"]:
        rows = [
            (
                method,
                name + " (in its loss)" * rates["in_loss"],
                found["morphs"],
                f"{rates['mmpmr']:.1%}",
                f"{attack['unmorphed']['types'][method]['recognisers'][name]['mmpmr']:.1%}",
            )
            for method, found in attack["types"].items()
            for name, rates in found["recognisers"].items()
        ]
        print_table(["method", "recogniser", "morphs", "MMPMR", "unmorphed"], rows)
    print(f"{summary['images']:,} images, {len(summary['failures']):,} failures to acquire. See {summary['report']}")


@app.command()
def trials(
    dataset: DatasetArgument,
    task: Annotated[Literal["smad", "dmad", "map"], typer.Option(help="For a detector, or `map` for a recogniser.")],
    out: Annotated[Path, typer.Option("--out", "-o", help="The CSV file to write.")],
    split: Split = None,
    attempts: Attempts = 10,
    all_photos: Annotated[
        bool,
        typer.Option(
            "--all-photos", help="Count imported photos of every kind, such as smiling probes, as bona fides."
        ),
    ] = False,
    as_json: JsonFlag = False,
) -> None:
    """List a dataset's comparisons for any system to score. `synmorph metrics` reads the scores back."""
    from synmorph.api.trials import list_trials

    count = len(list_trials(dataset, task, out, split=split, attempts=attempts, all_photos=all_photos))
    if as_json:
        print_json({"path": str(out), "trials": count})
    else:
        print(f"Wrote {count:,} trials to {out}")
