"""`synmorph models`."""

from pathlib import Path
from typing import Annotated, Any

import typer
from rich.filesize import decimal

from synmorph.cli.output import JsonFlag, print_json, print_table

app = typer.Typer(help="List, download or import the pretrained models.", no_args_is_help=True)


@app.command("list")
def list_(as_json: JsonFlag = False) -> None:
    """Show each model's size, licence and state, and whether a hash protects it."""
    from synmorph.api.models import list_models

    models = list_models()
    if as_json:
        print_json(models)
    else:
        print_table(["model", "role", "size", "licence", "SHA-256", "state"], map(_row, models))


def _row(model: dict[str, Any]) -> tuple[str, ...]:
    size = decimal(model["size"]) if model["size"] else "unknown"
    pin = {0: "none published", 64: "pinned"}.get(len(model["sha256"] or ""), "prefix only")
    return model["name"], model["role"], size, model["licence"], pin, model["state"]


@app.command()
def pull(names: Annotated[list[str] | None, typer.Argument(help="By default, the default models.")] = None) -> None:
    """Download models from their publishers, replacing damaged files."""
    from synmorph.api.models import pull_models

    print(f"Ready: {', '.join(pull_models(names))}")


@app.command("import")
def import_(folder: Annotated[Path, typer.Argument(help="Searched with its subfolders.")]) -> None:
    """Copy model files from a folder into the store. Keep the names that their publishers gave them."""
    from synmorph.api.models import import_models

    print(f"Imported: {', '.join(import_models(folder))}")
