"""`synmorph train`, `synmorph score` and `synmorph experiment`."""

from pathlib import Path
from typing import Annotated

import typer

from synmorph.cli.options import Address, Assignments, Device, GpusPerWorker, Workers, settings_from
from synmorph.cli.output import JsonFlag, print_json, print_table
from synmorph.errors import SynmorphError

app = typer.Typer()


@app.command()
def train(
    datasets: Annotated[list[str], typer.Argument(metavar="DATASET...", help="Folders, or addresses like s3://b/x.")],
    detector: Annotated[
        str, typer.Option(help="texture, siamese, morphhrnet or xception; with a probe, fused, ddfr, lmfd or distance.")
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


@app.command()
def score(
    images: Annotated[
        list[str] | None, typer.Argument(metavar="[IMAGE]...", help="Photos, or folders of them.")
    ] = None,
    probe: Annotated[Path | None, typer.Option(help="A trusted live photo, for a differential model.")] = None,
    model: Annotated[str | None, typer.Option(help="A folder from `synmorph train`. By default a shipped one.")] = None,
    trials: Annotated[Path | None, typer.Option(help="A CSV file with the column image, and maybe probe.")] = None,
    out: Annotated[Path | None, typer.Option("--out", "-o", help="The CSV file to write, with --trials.")] = None,
    device: Device = None,
    as_json: JsonFlag = False,
) -> None:
    """Score photos from 0 to 1, where higher means morph. It goes on past a bad file, and fails only if all are bad."""
    if bool(images) == bool(trials) or bool(trials) != bool(out) or (trials and probe):
        raise SynmorphError("Give either IMAGE... [--probe LIVE], or --trials TRIALS.csv with -o SCORES.csv.")
    from synmorph.api import scoring

    if trials:
        errors = scoring.score_trials(trials, out, model=model, device=device)["error"]
        scored, failed = int(errors.isna().sum()), errors.dropna().tolist()
        if as_json:
            print_json({"path": str(out), "scored": scored, "failed": len(failed)})
        else:
            print(f"Wrote {out}: {scored:,} scored, {len(failed):,} failed.", *failed[:5], sep="\n")
    else:
        results = scoring.score(images or [], probe, model=model, device=device)
        scored, failed = sum("score" in one for one in results), [one["error"] for one in results if "error" in one]
        if as_json:
            print_json(results)
        else:
            print_table(["image", "score", "verdict"], map(_verdict, results))
    if not scored:
        raise SynmorphError(f"Nothing could be scored. {failed[0]}")


@app.command()
def experiment(
    config: Annotated[str, typer.Argument(help="A YAML file, or the name of a shipped one such as synmorph-smad-1.")],
    out: Annotated[str, typer.Option("--out", "-o", help="The folder for scores, tables, plots and report.html.")],
    data: Annotated[
        list[str] | None, typer.Option(metavar="ROLE=DATASET", help="Where one of its datasets lies; may be repeated.")
    ] = None,
    detector: Annotated[list[str] | None, typer.Option(help="In place of the config's; may be repeated.")] = None,
    assignments: Assignments = None,
    models: Annotated[
        str | None, typer.Option(help="Where models are kept, to share them. By default OUT/models.")
    ] = None,
    workers: Workers = None,
    address: Address = None,
    gpus_per_worker: GpusPerWorker = None,
    as_json: JsonFlag = False,
) -> None:
    """Train and test a grid of detectors, training sets, test sets and seeds. Run it again to resume."""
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
    names = ["detector", "training", "seed", "test", "type", "bonafide", "morph"]
    rates = ([*(row[name] for name in names), _percent(row["eer"])] for row in summary["results"])
    print_table([*names, "EER"], rates)
    print(f"The report is {Path(out, 'report.html')}")


def _verdict(result: dict) -> list[str]:
    if "error" in result:
        return [result["path"], "", result["error"].removeprefix(f"{result['path']}: ")]
    return [result["path"], f"{result['score']:.4f}", "morph" if result["is_morph"] else "bona fide"]


def _percent(share: float | None) -> str:
    return "" if share is None else f"{share:.1%}"
