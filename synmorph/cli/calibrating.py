"""`synmorph calibrate`."""

from pathlib import Path
from typing import Annotated

import typer

from synmorph.cli.options import Address, DatasetArgument, GpusPerWorker, Recognisers, Split, Workers, names_from
from synmorph.cli.output import JsonFlag, print_json, print_table

app = typer.Typer(help="Fit latent directions, or recognisers' or a detector's thresholds.", no_args_is_help=True)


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


@app.command()
def thresholds(
    dataset: DatasetArgument,
    out: Annotated[Path | None, typer.Option("--out", "-o", help="A JSON file for `evaluate --thresholds`.")] = None,
    recognisers: Recognisers = None,
    fmr: Annotated[float, typer.Option(help="The false match rate, as a fraction.")] = 0.001,
    split: Split = None,
    workers: Workers = None,
    address: Address = None,
    gpus_per_worker: GpusPerWorker = None,
    as_json: JsonFlag = False,
) -> None:
    """Set each recogniser's threshold on a dataset's bona fide images."""
    from synmorph.api.evaluating import Resources, calibrate_thresholds

    resources = Resources(workers, address, gpus_per_worker)
    fitted = calibrate_thresholds(
        dataset, out, recognisers=names_from(recognisers), fmr=fmr, split=split, resources=resources
    )
    if as_json:
        print_json({name: threshold.model_dump() for name, threshold in fitted.items()})
    else:
        rows = [(name, f"{found.distance:.4f}", f"{found.pairs:,}") for name, found in fitted.items()]
        print_table(["recogniser", "distance", "non-mated pairs"], rows)


@app.command()
def detector(
    model: Annotated[str, typer.Argument(help="A model's folder, shipped:single or shipped:differential.")],
    scores: Annotated[Path, typer.Argument(help="Its scores on your dev data, from `synmorph score --trials`.")],
    out: Annotated[str, typer.Option("--out", "-o", help="The folder for the copy.")],
    source: Annotated[str | None, typer.Option(help="What the model's card calls the data.")] = None,
    as_json: JsonFlag = False,
) -> None:
    """Copy a detector, with its threshold set where the two error rates are closest on your own data."""
    from synmorph.api.detector_calibration import calibrate_detector

    info = calibrate_detector(model, scores, out, source=source)
    if as_json:
        print_json({"path": out, "model": info.name, "threshold": info.threshold})
    else:
        print(f"{info.name} is in {out}, with the threshold {info.threshold:.4f}.")
