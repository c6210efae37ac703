"""`synmorph build` and `synmorph verify`."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from synmorph.cli.options import (
    Address,
    Assignments,
    ConfigFile,
    DatasetArgument,
    GpusPerWorker,
    Preset,
    Workers,
    settings_from,
)
from synmorph.cli.output import JsonFlag, print_json, print_table

if TYPE_CHECKING:
    from synmorph.datasets.dataset import Dataset

app = typer.Typer()


@app.command()
def build(
    out: Annotated[str, typer.Argument(help="The dataset's folder, or an address like s3://bucket/name.")],
    preset: Preset = None,
    config: ConfigFile = None,
    assignments: Assignments = None,
    identities: Annotated[int | None, typer.Option(help="How many people. A larger number grows a dataset.")] = None,
    seed: Annotated[int | None, typer.Option(help="One seed gives one dataset.")] = None,
    methods: Annotated[str | None, typer.Option(help="Of ubo, opencv, varied, latent, mipgan, with commas.")] = None,
    pairs: Annotated[Path | None, typer.Option(help="A CSV of identity and identity_b to morph.")] = None,
    until: Annotated[Literal["identities", "mated"] | None, typer.Option(help="Stop after this stage.")] = None,
    workers: Workers = None,
    address: Address = None,
    gpus_per_worker: GpusPerWorker = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only say what would be made.")] = False,
    as_json: JsonFlag = False,
) -> None:
    """Build a dataset of identities, mated samples and morphs. Run it again to resume, or to add people or methods.

    On a folder from `synmorph import`, it pairs and morphs the imported people.
    """
    from synmorph.api import building

    arguments: dict[str, Any] = {
        "config": config,
        "settings": settings_from(assignments),
        "identities": identities,
        "seed": seed,
        "methods": methods,
        "pairs": pairs,
        "until": until,
        "resources": building.Resources(workers, address, gpus_per_worker),
    }
    if not dry_run:
        print_dataset(building.build(out, preset, **arguments), as_json)
    elif as_json:
        print_json(building.dry_run(out, preset, **arguments))
    else:
        plan = building.dry_run(out, preset, **arguments)
        counts = {"base": plan["identities"], **plan["mated"], "control": plan["controls"], **plan["morphs"]}
        print_table(["type", "images"], counts.items())
        print(f"Up to {plan['images']:,} images, about {plan['bytes'] / 1e9:,.1f} GB.")
        if plan["hours"] is not None:
            lanes = plan["lanes"].items()
            rows = [(name, one["workers"], f"{one['hours']:,.2f}", ", ".join(one["stages"])) for name, one in lanes]
            print_table(["lane", "workers", "hours", "stages"], rows)
            print(
                f"About {plan['hours']:,.2f} hours in all, by a short timed sample. The limit is {plan['limited_by']}."
            )
        if plan["missing_models"]:
            print(f"Models still to get: {', '.join(plan['missing_models'])}.")


@app.command()
def verify(dataset: DatasetArgument, as_json: JsonFlag = False) -> None:
    """Check every image and side table, and name what is missing or damaged."""
    from synmorph.api.verifying import verify

    result = verify(dataset)
    remedy = f"synmorph repair {shlex.quote(dataset)}" if result.repairable else None
    if as_json:
        found = {"ok": result.ok, "images": result.images, "problems": result.problems}
        print_json(found | {"remedy": remedy} if remedy else found)
    else:
        print("\n".join([*result.problems, f"{result.images:,} images checked; problems: {len(result.problems):,}."]))
        if remedy:
            print(f"`{remedy}` makes missing and damaged files again.")
    raise typer.Exit(0 if result.ok else 1)


def print_dataset(dataset: "Dataset", as_json: bool, **more: object) -> None:
    counts, people = dataset.counts(), len(dataset.identities())
    if as_json:
        print_json(
            {
                "path": str(dataset.folder),
                "identities": people,
                "morphs": dataset.morph_counts(),
                "images": len(dataset),
                "counts": counts.to_dict("index"),
                "rejections": dataset.info.rejections,
                **more,
            }
        )
    else:
        print_table(["type", *counts.columns], counts.itertuples())
        print(f"{len(dataset):,} images of {people:,} identities in {dataset.folder}")
