"""`synmorph import` and `synmorph export`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from synmorph.cli.building import print_dataset
from synmorph.cli.options import DatasetArgument, Split
from synmorph.cli.output import JsonFlag, print_json

app = typer.Typer()


@app.command("import")
def import_(
    photos: Annotated[Path, typer.Argument(help="PHOTOS/<identity>/<photo>, class folders, or a published set.")],
    out: Annotated[str, typer.Argument(help="The dataset's folder or address. An existing one grows.")],
    people: Annotated[Path | None, typer.Option(help="A CSV of identity, and gender, split or anything else.")] = None,
    layout: Annotated[str, typer.Option(help="auto, people, classes, smdd, mad22, amsl, idiap or frll.")] = "auto",
    table: Annotated[Path | None, typer.Option(help="A CSV of path and label, for any other layout.")] = None,
    source: Annotated[str | None, typer.Option(help="The identities' prefix. By default the folder's name.")] = None,
    dev: Annotated[float | None, typer.Option(help="The share of people for dev. By default 0.15.")] = None,
    test: Annotated[float | None, typer.Option(help="For test. By default 0.25, or all if there are morphs.")] = None,
    seed: Annotated[int, typer.Option(help="Of the splits.")] = 0,
    size: Annotated[str, typer.Option(help="auto, keep, or WIDTHxHEIGHT to align every face to.")] = "auto",
    compress: Annotated[bool, typer.Option(help="Halves the files, whose length then hints at the label.")] = False,
    morph_label: Annotated[int | None, typer.Option(min=0, max=1, help="The digit for morph in --table.")] = None,
    as_json: JsonFlag = False,
) -> None:
    """Make a dataset from photos, or add new ones to it. `synmorph build OUT` then morphs its people."""
    from synmorph.api.importing import import_photos

    dataset = import_photos(
        photos,
        out,
        people=people,
        layout=layout,
        table=table,
        source=source,
        dev=dev,
        test=test,
        seed=seed,
        size=size,
        compress=compress,
        morph_label=morph_label,
    )
    print_dataset(dataset, as_json)


@app.command()
def export(
    dataset: DatasetArgument,
    out: Annotated[str, typer.Argument(help="A new folder or address, or that of an interrupted export.")],
    format_: Annotated[Literal["webdataset", "smdd", "imagefolder"], typer.Option("--format")] = "webdataset",
    split: Split = None,
    query: Annotated[str | None, typer.Option(metavar="EXPR", help="Only rows like \"role == 'enrolment'\".")] = None,
    jpeg: Annotated[int | None, typer.Option(metavar="QUALITY", help="Write JPEG files, at 1 to 100.")] = None,
    size: Annotated[str | None, typer.Option(metavar="WxH", help="Scale every image, and crop it to fit.")] = None,
    columns: Annotated[
        list[str] | None, typer.Option(help="Columns about real people to share as they are, with commas.")
    ] = None,
    key: Annotated[Path | None, typer.Option(help="A CSV file to keep, of pseudonyms and true names.")] = None,
    as_json: JsonFlag = False,
) -> None:
    """Write a dataset as WebDataset shards, in SMDD's layout, or as a Hugging Face image folder."""
    from synmorph.api.exporting import export

    named = ",".join(columns or ())
    images = export(dataset, out, format_, split=split, query=query, jpeg=jpeg, size=size, columns=named, key=key)
    if as_json:
        print_json({"path": out, "images": images})
    else:
        print(f"Wrote {images:,} images to {out}")
