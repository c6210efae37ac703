"""`synmorph calibrate`."""

from pathlib import Path
from typing import Annotated

import typer

from synmorph.cli.options import Address, GpusPerWorker, Workers
from synmorph.cli.output import JsonFlag, print_json, print_table

app = typer.Typer(help="Fit latent directions or recognisers' thresholds.", no_args_is_help=True)


@app.command()
def directions(
    out: Annotated[Path, typer.Option("--out", "-o", help="The .npz file to write, for models.directions.")],
    generator: str = "mobilestylegan",
    pose: Annotated[str, typer.Option(help="The pose estimator: landmarks or img2pose.")] = "landmarks",
    samples: Annotated[int, typer.Option(help="How many faces to render and measure.")] = 2000,
    labels: Annotated[Path | None, typer.Option(help="A CSV of sample, age, gender, headwear and company.")] = None,
    sheets: Annotated[Path | None, typer.Option(help="A folder for numbered contact sheets to label.")] = None,
    workers: Workers = None,
    address: Address = None,
    gpus_per_worker: GpusPerWorker = None,
    as_json: JsonFlag = False,
) -> None:
    """Fit a generator's attribute directions and principal components from rendered samples."""
    from synmorph.api.calibrating import Resources, calibrate_directions

    resources = Resources(workers, address, gpus_per_worker)
    fits = calibrate_directions(
        out, generator, pose=pose, samples=samples, labels=labels, sheets=sheets, resources=resources
    )
    if as_json:
        print_json(fits.to_dict("records"))
    else:
        print_table(["attribute", "samples", "leave-one-out R²"], fits.round(2).itertuples(index=False))
