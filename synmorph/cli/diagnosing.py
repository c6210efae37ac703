"""`synmorph doctor`."""

from dataclasses import asdict, astuple
from typing import Annotated

import typer

from synmorph.cli.options import (
    Address,
    Assignments,
    ConfigFile,
    GpusPerWorker,
    Preset,
    Recognisers,
    names_from,
    settings_from,
)
from synmorph.cli.output import JsonFlag, print_json, print_table

app = typer.Typer()


@app.command()
def doctor(
    preset: Preset = None,
    config: ConfigFile = None,
    assignments: Assignments = None,
    out: Annotated[str | None, typer.Option("--out", "-o", help="Where the dataset will go.")] = None,
    recognisers: Recognisers = None,
    address: Address = None,
    gpus_per_worker: GpusPerWorker = None,
    as_json: JsonFlag = False,
) -> None:
    """Check this machine or a cluster, and that its models behave, before a long run."""
    from synmorph.api.diagnosing import Resources, doctor

    checks = doctor(
        preset,
        config=config,
        settings=settings_from(assignments),
        out=out,
        recognisers=names_from(recognisers) or (),
        resources=Resources(None, address, gpus_per_worker),
    )
    ok = all(check.status != "failed" for check in checks)
    if as_json:
        print_json({"ok": ok, "checks": [asdict(check) for check in checks]})
    else:
        print_table(["check", "status", "detail"], map(astuple, checks))
    raise typer.Exit(0 if ok else 1)
