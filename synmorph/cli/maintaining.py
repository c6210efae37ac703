"""`synmorph remove`, `synmorph repair` and `synmorph merge`."""

from dataclasses import asdict
from typing import Annotated

import typer

from synmorph.cli.building import print_dataset
from synmorph.cli.options import Address, DatasetArgument, GpusPerWorker, Workers
from synmorph.cli.output import JsonFlag, print_json

app = typer.Typer()


@app.command()
def remove(
    dataset: DatasetArgument,
    identity: Annotated[list[str] | None, typer.Option(metavar="ID", help="A person; may be repeated.")] = None,
    image: Annotated[list[str] | None, typer.Option(metavar="ID", help="An image; may be repeated.")] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only list what would go.")] = False,
    as_json: JsonFlag = False,
) -> None:
    """Remove people or images for good, with everything that was made from them. It does not ask first."""
    from synmorph.api.maintaining import remove

    gone = remove(dataset, identities=identity or (), images=image or (), dry_run=dry_run)
    if as_json:
        print_json({"dry_run": dry_run, **gone.model_dump()})
    elif not gone.images:
        print("That was removed before.")
    else:
        print(*gone.images.values(), *gone.derived, sep="\n")
        verb = "Would remove" if dry_run else "Removed"
        print(f"{verb} {len(gone.images):,} images, with their latents, landmarks and embeddings.")


@app.command()
def repair(
    dataset: DatasetArgument,
    workers: Workers = None,
    address: Address = None,
    gpus_per_worker: GpusPerWorker = None,
    as_json: JsonFlag = False,
) -> None:
    """Make again the images and side tables that are missing or damaged. It fails if any cannot be had."""
    from synmorph.api.maintaining import Resources, repair

    done = repair(dataset, resources=Resources(workers, address, gpus_per_worker))
    if as_json:
        print_json({"ok": done.ok, **asdict(done)})
    else:
        lines = [f"{path} is restored" for path in done.restored]
        lines += [
            f"{path} was made anew: its pixels differ, and the manifest has its new hash" for path in done.changed
        ]
        lines += [f"{path} was damaged and is deleted: it is made again when it is needed" for path in done.discarded]
        lines += [f"{path} cannot be had: {reason}" for path, reason in done.lost.items()]
        lines += ["`synmorph remove DATASET --image PATH` takes a lost image out."] * bool(done.lost)
        print("\n".join(lines) or "Nothing is missing or damaged.")
    raise typer.Exit(0 if done.ok else 1)


@app.command()
def merge(
    datasets: Annotated[list[str], typer.Argument(metavar="DATASET...", help="Earlier ones take precedence.")],
    out: Annotated[str, typer.Option("--out", "-o", help="A new folder or address.")],
    workers: Workers = None,
    address: Address = None,
    gpus_per_worker: GpusPerWorker = None,
    as_json: JsonFlag = False,
) -> None:
    """Copy datasets into one. A later person who looks like someone in another split is left out, and named."""
    from synmorph.api.maintaining import Resources, merge_and_list

    dataset, left_out = merge_and_list(datasets, out, Resources(workers, address, gpus_per_worker))
    print_dataset(dataset, as_json, left_out=left_out)
