"""`synmorph experiment`."""

from pathlib import Path
from typing import Annotated

import typer

from synmorph.cli.options import Address, Assignments, GpusPerWorker, Workers, settings_from
from synmorph.cli.output import JsonFlag, print_json, print_table
from synmorph.errors import SynmorphError
from synmorph.evaluation import wording

app = typer.Typer()


@app.command()
def experiment(
    config: Annotated[str, typer.Argument(help="A YAML file, or the name of a shipped one such as synmorph-smad-1.")],
    out: Annotated[str, typer.Option("--out", "-o", help="The folder for scores, tables, plots and report.html.")],
    data: Annotated[
        list[str] | None, typer.Option(metavar="ROLE=DATASET", help="Where one of its datasets lies; may be repeated.")
    ] = None,
    detector: Annotated[
        list[str] | None,
        typer.Option(help="In place of the config's: a kind to train, or NAME=MODEL to test; may be repeated."),
    ] = None,
    assignments: Assignments = None,
    models: Annotated[
        str | None, typer.Option(help="Where models are kept, to share them. By default OUT/models.")
    ] = None,
    workers: Workers = None,
    address: Address = None,
    gpus_per_worker: GpusPerWorker = None,
    as_json: JsonFlag = False,
) -> None:
    """Compare detectors on test sets, and train those that need it. Run it again to resume."""
    from synmorph.api import experiments

    if malformed := [given for given in data or () if "=" not in given]:
        raise SynmorphError(
            f"A dataset is given as ROLE=DATASET, such as synthetic=out/standard, not {malformed[0]!r}."
        )
    summary = experiments.experiment(
        config,
        out,
        datasets=dict(given.split("=", 1) for given in data or ()),
        detectors=detector,
        settings=settings_from(assignments),
        models=models,
        resources=experiments.Resources(workers, address, gpus_per_worker),
    )
    if as_json:
        print_json(summary)
        return
    names, rates = ["detector", "training", "seed", "test", "type", "people"], ["eer", "macer", "bpcer"]
    names = [name for name in names if any(row[name] is not None for row in summary["results"])]
    rows = (
        [*("" if row[name] is None else row[name] for name in names), *(_percent(row[rate]) for rate in rates)]
        for row in summary["results"]
    )
    print_table([*names, "EER", "morphs missed", "bona fides rejected"], rows)
    print(*summary["answer"], sep="\n\n", end="\n\n")
    print(f"The report is {Path(out, 'report.html')}")


def _percent(share: float | None) -> str:
    return "" if share is None else wording.percent(share)
