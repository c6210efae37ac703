"""`synmorph calibrate`."""

from pathlib import Path
from typing import Annotated

import typer

from synmorph.cli.options import (
    Address,
    DatasetArgument,
    Device,
    GpusPerWorker,
    Recognisers,
    Split,
    Workers,
    names_from,
)
from synmorph.cli.output import JsonFlag, print_json, print_table
from synmorph.cli.scoring import Cluster, Processes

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
    model: Annotated[str, typer.Argument(help="A detector, as for `score`; or shipped:single, shipped:differential.")],
    scores: Annotated[
        list[Path],
        typer.Argument(
            metavar="SCORES.csv|PHOTOS", help="Its scores on your own data, or a folder of your own honest photos."
        ),
    ],
    out: Annotated[str, typer.Option("--out", "-o", help="The folder for the copy.")],
    bpcer: Annotated[
        float | None, typer.Option(help="The share of bona fides that it may flag, such as 0.01. It needs no morphs.")
    ] = None,
    macer: Annotated[float | None, typer.Option(help="The share of morphs that it may clear, such as 0.05.")] = None,
    source: Annotated[str | None, typer.Option(help="What the model's card calls the data.")] = None,
    morph_label: Annotated[
        int | None, typer.Option(min=0, max=1, help="Which digit means morph, if the labels are 0 and 1.")
    ] = None,
    device: Device = None,
    workers: Processes = None,
    address: Cluster = None,
    as_json: JsonFlag = False,
) -> None:
    """Copy a detector, with its threshold set on your own data.

    With neither rate, the threshold lies where the two are closest or, if there are no morphs, at a BPCER of 0.01.
    """
    from synmorph.api.detector_calibration import calibrate_detector

    info = calibrate_detector(
        model,
        scores,
        out,
        bpcer=bpcer,
        macer=macer,
        source=source,
        morph_label=morph_label,
        device=device,
        workers=workers,
        address=address,
    )
    record = info.training["threshold_set_on"]
    if as_json:
        print_json({"path": out, "model": info.name, "threshold": info.threshold} | record)
    else:
        print(f"{info.name} is in {out}, with the threshold {info.threshold:.4f}, set {record['rule']}.")
        print(*info.error_rates, sep="\n")
