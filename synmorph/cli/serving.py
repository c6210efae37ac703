"""`synmorph serve`."""

from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from synmorph.cli.options import Address, Assignments, settings_from

app = typer.Typer()


@app.command()
def serve(
    host: Annotated[str, typer.Option(help="Any address but loopback needs an API key.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes a free one.")] = 8000,
    models: Annotated[
        list[str] | None,
        typer.Option("--model", help="A detector, as for `score`, in place of the shipped two. Give one of each kind."),
    ] = None,
    morph: Annotated[bool, typer.Option(help="With --no-morph, the service only scores.")] = True,
    api_key: Annotated[
        str | None, typer.Option(help="Prefer SYNMORPH_API_KEY: other users can see a command's options.")
    ] = None,
    config: Annotated[Path | None, typer.Option(help="A YAML file of replicas, queues and limits.")] = None,
    assignments: Assignments = None,
    address: Address = None,
) -> None:
    """Serve morphs and scores over HTTP, with a page at / and the API's docs at /docs."""
    from synmorph.api.serving import serve

    settings = settings_from(assignments)
    with suppress(KeyboardInterrupt):
        serve(
            models or (),
            host=host,
            port=port,
            morph=morph,
            api_key=api_key,
            config=config,
            settings=settings,
            address=address,
        )
