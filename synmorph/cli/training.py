"""`synmorph train`."""

from pathlib import Path
from typing import Annotated

import typer

from synmorph.cli.options import Address, Assignments, GpusPerWorker, Workers, settings_from
from synmorph.cli.output import JsonFlag, print_json

app = typer.Typer()


@app.command()
def train(
    datasets: Annotated[list[str], typer.Argument(metavar="DATASET...", help="Folders, or addresses like s3://b/x.")],
    detector: Annotated[
        str,
        typer.Option(
            help="texture, siamese, morphhrnet or xception; with a probe, fused, ddfr, lmfd or distance; "
            "or your own package.module:Class."
        ),
    ],
    out: Annotated[str, typer.Option("--out", "-o", help="The model's folder.")],
    config: Annotated[Path | None, typer.Option(help="A YAML file of the detector's settings.")] = None,
    assignments: Assignments = None,
    methods: Annotated[
        str | None, typer.Option(help="The morph types to train on, with commas. By default all.")
    ] = None,
    seed: Annotated[int, typer.Option(help="One seed gives one model.")] = 0,
    workers: Workers = None,
    address: Address = None,
    gpus_per_worker: GpusPerWorker = None,
    as_json: JsonFlag = False,
) -> None:
    """Train a detector on the train splits, and choose its threshold on dev. Run it again to resume."""
    from synmorph.api import training
    from synmorph.detectors.info import TRUST_DETECTOR

    info = training.train(
        datasets,
        out,
        detector=detector,
        config=config,
        settings=settings_from(assignments) | ({"data.methods": methods} if methods else {}),
        seed=seed,
        resources=training.Resources(workers, address, gpus_per_worker),
    )
    if as_json:
        print_json({"path": out, "model": info.name, **info.model_dump(mode="json")})
    else:
        print(f"{info.name} is in {out}. Threshold {info.threshold:.4f}; EER on dev {info.training['dev']['eer']:.1%}.")
        if info.code_sha256 is not None:
            print(f"To let it run your class when it scores, set {TRUST_DETECTOR}={info.detector}.")
