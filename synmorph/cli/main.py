"""The command's entry point: its subcommands, and how errors reach the user."""

import atexit
import gc
import sys
import warnings
from typing import Annotated

import typer

from synmorph.cli import (
    building,
    calibrating,
    diagnosing,
    evaluating,
    exchanging,
    experiments,
    maintaining,
    metrics,
    models,
    morphing,
    scoring,
    serving,
    training,
)
from synmorph.errors import SynmorphError
from synmorph.version import VERSION

app = typer.Typer(
    help="Build synthetic face-morphing datasets, measure them, and train and serve morphing attack detectors.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.add_typer(building.app)
app.add_typer(maintaining.app)
app.add_typer(exchanging.app)
app.add_typer(morphing.app)
app.add_typer(evaluating.app)
app.add_typer(training.app)
app.add_typer(scoring.app)
app.add_typer(experiments.app)
app.add_typer(serving.app)
app.add_typer(diagnosing.app)
app.add_typer(calibrating.app, name="calibrate")
app.add_typer(metrics.app, name="metrics")
app.add_typer(models.app, name="models")


def _print_version(asked: bool) -> None:
    if asked:
        print(f"synmorph {VERSION}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Show the version.")] = False,
) -> None:
    pass


def main(arguments: list[str] | None = None) -> None:
    # Pillow warns of odd metadata and of its own size limit. Only here is the process ours to quieten.
    warnings.filterwarnings("ignore", module=r"PIL\.")
    atexit.register(gc.freeze)  # or Python's last collection walks through all of torch, for half a second
    try:
        app(arguments, prog_name="synmorph")
    except (SynmorphError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(1)
