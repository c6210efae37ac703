"""`synmorph models`."""

from pathlib import Path
from typing import Annotated

import typer

from synmorph.cli.output import JsonFlag, print_json, print_table

app = typer.Typer(help="List, download or import the pretrained models.", no_args_is_help=True)


@app.command("list")
def list_(as_json: JsonFlag = False) -> None:
    """Show each model's size, licence and state."""
    from synmorph.api.models import list_models

    models = list_models()
    if as_json:
        print_json(models)
    else:
        rows = [(m["name"], m["role"], f"{m['size'] / 1e6:.1f} MB", m["licence"], m["state"]) for m in models]
        print_table(["model", "role", "size", "licence", "state"], rows)


@app.command()
def pull(names: Annotated[list[str] | None, typer.Argument(help="By default, the default models.")] = None) -> None:
    """Download models from their publishers, replacing damaged files."""
    from synmorph.api.models import pull_models

    print(f"Ready: {', '.join(pull_models(names))}")


@app.command("import")
def import_(folder: Annotated[Path, typer.Argument(help="Searched with its subfolders.")]) -> None:
    """Copy model files from a folder into the store. They are recognised by hash, not by name."""
    from synmorph.api.models import import_models

    print(f"Imported: {', '.join(import_models(folder))}")
