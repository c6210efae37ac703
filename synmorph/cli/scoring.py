"""`synmorph score`."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

import typer

from synmorph.cli.options import Device
from synmorph.cli.output import JsonFlag, print_json, print_table
from synmorph.errors import SynmorphError

SHOWN_FAILURES = 5

Processes = Annotated[
    int | None, typer.Option("--workers", help="By default one for each core, if there are enough photos.")
]
Cluster = Annotated[
    str | None, typer.Option("--address", help="A Ray cluster to score on. Its nodes must see the photos.")
]

app = typer.Typer()


@app.command()
def score(
    images: Annotated[
        list[str] | None, typer.Argument(metavar="[IMAGE]...", help="Photos, or folders of them.")
    ] = None,
    probe: Annotated[Path | None, typer.Option(help="A trusted live photo, for a differential model.")] = None,
    model: Annotated[
        str | None, typer.Option(help="A model's folder, FILE.onnx or package.module:Class. By default a shipped one.")
    ] = None,
    trials: Annotated[Path | None, typer.Option(help="A table with the column image, and maybe probe.")] = None,
    out: Annotated[
        Path | None,
        typer.Option("--out", "-o", help="A CSV file for the results. With it, an interrupted run resumes."),
    ] = None,
    threshold: Annotated[
        float | None, typer.Option(help="A score from which a photo is called a morph. By default the model's.")
    ] = None,
    explain: Annotated[
        Path | None, typer.Option(metavar="DIR", help="A folder for pictures of where each face looks blended.")
    ] = None,
    device: Device = None,
    workers: Processes = None,
    address: Cluster = None,
    as_json: JsonFlag = False,
) -> None:
    """Give photos a verdict, a reason and a score from 0 to 1, where higher means morph.

    With -o, the photos are listed riskiest first. The command goes on past a bad file, and fails only if all are bad.
    """
    if bool(images) == bool(trials) or (trials and (probe or not out)):
        raise SynmorphError("Give either IMAGE... [--probe LIVE], or --trials TRIALS.csv with -o SCORES.csv.")
    from synmorph.api import scoring

    options: dict[str, Any] = {"model": model, "out": out, "threshold": threshold, "explain": explain}
    options |= {"device": device, "workers": workers, "address": address}
    if trials:
        table = scoring.score_trials(trials, **options)
        verdicts, failures = table["verdict"].dropna().tolist(), table["error"].dropna().tolist()
    else:
        results = scoring.score(images or [], probe, **options)
        verdicts, failures = ([one[key] for one in results if key in one] for key in ("verdict", "error"))
    if as_json:
        print_json({"path": str(out), "scored": len(verdicts), "failed": len(failures)} if trials else results)
    elif out:
        _print_summary(out, verdicts, failures)
    else:
        print_table(["image", "score", "verdict", "reason"], map(_row, results))
    if not verdicts:
        raise SynmorphError(f"Nothing could be scored. {failures[0] if failures else ''}")


def _print_summary(out: Path, verdicts: Sequence[str], failures: Sequence[str]) -> None:
    from synmorph.detectors.scoring.verdicts import CAUTION

    counts = ", ".join(f"{verdict} {count:,}" for verdict, count in Counter(verdicts).most_common())
    print(f"Wrote {out}: {len(verdicts):,} scored, {len(failures):,} failed.", *failures[:SHOWN_FAILURES], sep="\n")
    if verdicts:
        print(f"Verdicts: {counts}.", CAUTION, sep="\n")


def _row(result: dict[str, Any]) -> list[str]:
    name = result["path"] or ""
    name += f" (page {result['page']})" if "page" in result else ""
    if "error" in result:
        return [name, "", "not judged", result["error"].removeprefix(f"{name}: ")]
    return [name, f"{result['score']:.4f}", result["verdict"], result["reason"]]
