"""Run an experiment, or resume one."""

from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import yaml

from synmorph.actors.controls import run_controls
from synmorph.actors.experiments import run_cells
from synmorph.actors.inputs import InputStore
from synmorph.actors.pool import Pool
from synmorph.actors.resources import Resources
from synmorph.api.training import Location
from synmorph.errors import SynmorphError
from synmorph.experiments.config import load_experiment
from synmorph.experiments.grid import Cell, lay_out
from synmorph.experiments.report import SCORES, write_report
from synmorph.faces import locator
from synmorph.io.folder import Folder
from synmorph.io.lock import sole_writer
from synmorph.toolkit import Toolkit
from synmorph.weights import store

CONFIG, CELLS = "experiment.yaml", ".cells.yaml"


def experiment(
    config: str | Path,
    out: str | Path,
    *,
    datasets: Mapping[str, Location] | None = None,
    detectors: Sequence[str] | None = None,
    settings: Mapping[str, Any] | None = None,
    models: Location | None = None,
    resources: Resources | None = None,
) -> dict[str, Any]:
    """Run the grid in `config`, a YAML file or a shipped name, and return what `out/report.json` holds.

    `datasets` says where each role's dataset lies, `detectors` replaces the config's, and `settings` go over its keys.
    Experiments that name one folder of `models` train what they have in common once.
    """
    grid = load_experiment(config, datasets, detectors, settings)
    cells = lay_out(grid, Toolkit())
    folder, kept = Folder(out), Folder(models or Path(out, "models"))
    if not folder.is_local:
        raise SynmorphError("The report goes to a local folder. Only --models may lie on object storage.")
    if not folder.exists(CELLS):
        folder.require_empty()
    store.require({*locator.MODELS, *(name for cell in cells for name in cell.recipe.detector.models)})

    with sole_writer(folder) if kept.location != folder.location else nullcontext():
        _claim(folder, cells)
        folder.write(CONFIG, yaml.safe_dump(grid.model_dump(mode="json"), sort_keys=False).encode())
        with sole_writer(kept), Pool.writing_to(kept, resources) as pool:
            inputs = InputStore(pool, kept)
            outcomes = run_cells(inputs, cells, kept)
            controls = run_controls(inputs, grid, outcomes, kept)
        return write_report(Path(folder.location), grid, outcomes, controls)


def _claim(folder: Folder, cells: Sequence[Cell]) -> None:
    """A folder with results may gain cells. None may change or go, since the report would lose it."""
    now = {"/".join(map(str, cell.names.values())): cell.fingerprint for cell in cells}
    before = yaml.safe_load(folder.read(CELLS)) if folder.exists(SCORES) else {}
    if changed := [name for name in before if now.get(name) != before[name]]:
        raise SynmorphError(
            f"{folder} holds results that this run would replace or drop, such as {changed[0]}. "
            "Choose a new folder. With --models, it still reuses whatever is unchanged."
        )
    folder.write(CELLS, yaml.safe_dump(now).encode())
