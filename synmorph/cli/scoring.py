"""`synmorph score`."""

from pathlib import Path
from typing import Annotated

import typer

from synmorph.cli.options import Device
from synmorph.cli.output import JsonFlag, print_json, print_table
from synmorph.errors import SynmorphError

app = typer.Typer()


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


def _verdict(result: dict) -> list[str]:
    if "error" in result:
        return [result["path"], "", result["error"].removeprefix(f"{result['path']}: ")]
    return [result["path"], f"{result['score']:.4f}", "morph" if result["is_morph"] else "bona fide"]
