"""`synmorph morph`."""

from pathlib import Path
from typing import Annotated

import typer

from synmorph.cli.options import Assignments, Device, Preset, settings_from
from synmorph.cli.output import JsonFlag, print_json

app = typer.Typer()


@app.command()
def morph(
    a: Annotated[Path, typer.Argument(help="A portrait. Up to alpha 0.5 it gives the background.")],
    b: Annotated[Path, typer.Argument(help="Another portrait.")],
    out: Annotated[Path, typer.Option("--out", "-o", help="The PNG file to write.")],
    method: Annotated[str, typer.Option(help="ubo, opencv, varied, latent or mipgan.")] = "ubo",
    alpha: Annotated[float, typer.Option(help="The share of B, from 0 to 1.")] = 0.5,
    preset: Preset = None,
    assignments: Assignments = None,
    device: Device = None,
    as_json: JsonFlag = False,
) -> None:
    """Morph two portraits."""
    from synmorph.api.morphing import morph

    image = morph(
        a, b, out, method=method, alpha=alpha, preset=preset, settings=settings_from(assignments), device=device
    )
    if as_json:
        print_json({"path": str(out), "method": method, "alpha": alpha, "width": image.shape[1], "height": len(image)})
    else:
        print(f"Wrote {out}")
