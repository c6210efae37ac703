"""Options that several commands share."""

from pathlib import Path
from typing import Annotated, Literal

import typer

DatasetArgument = Annotated[str, typer.Argument(metavar="DATASET", help="A folder, or an address like s3://bucket/x.")]
Workers = Annotated[int | None, typer.Option(help="The most at once. By default one for each core.")]
Address = Annotated[str | None, typer.Option(help="A Ray cluster to join, in place of a private one.")]
GpusPerWorker = Annotated[
    float | None, typer.Option(help="A fraction, 1, or 0 for no GPU. By default each task takes what it needs.")
]
Device = Annotated[str | None, typer.Option(help="cpu or cuda. By default the GPU where there is one.")]
Split = Annotated[Literal["train", "dev", "test"] | None, typer.Option(help="Only this split.")]
Recognisers = Annotated[
    str | None, typer.Option(help="With commas: sface, dlib, deepface:ArcFace, FILE.onnx, module:Class and so on.")
]
Preset = Annotated[str | None, typer.Option(help="demo, standard (the default) or paper.")]
ConfigFile = Annotated[Path | None, typer.Option("--config", help="A YAML file of settings over the preset.")]
Assignments = Annotated[
    list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="One setting; may be repeated.")
]


def names_from(listed: str | None) -> list[str] | None:
    return None if listed is None else [name.strip() for name in listed.split(",") if name.strip()]


def settings_from(assignments: list[str] | None) -> dict[str, object]:
    from synmorph.io.settings import parse_assignment

    return dict(map(parse_assignment, assignments or ()))
