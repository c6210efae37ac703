"""Run an experiment, or resume one."""

from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from synmorph.actors.pool import Pool
from synmorph.actors.resources import Resources
from synmorph.api.training import Location
from synmorph.detectors.training.input_store import InputStore
from synmorph.detectors.training.leakage import FaceGuard
from synmorph.experiments.config import load_experiment
from synmorph.experiments.folder import claim, open_folder
from synmorph.experiments.grid import lay_out, with_overlap
from synmorph.experiments.report import assemble_report
from synmorph.experiments.robustness import run_robustness
from synmorph.experiments.running import required_models, run_cells
from synmorph.experiments.sanity_checks import run_sanity_checks
from synmorph.faces import locator
from synmorph.io.folder import Folder
from synmorph.io.lock import sole_writer
from synmorph.toolkit import Toolkit
from synmorph.weights import store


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
    grid, toolkit = load_experiment(config, datasets, detectors, settings), Toolkit()
    cells = lay_out(grid, toolkit)
    folder, kept = Folder(out), Folder(models or Path(out, "models"))
    output = open_folder(folder, config, grid, cells)
    store.require({*locator.MODELS, *required_models(cells)})

    with sole_writer(folder) if kept.location != folder.location else nullcontext():
        config_file = claim(output, config, grid, cells)
        with sole_writer(kept), Pool.writing_to(kept, resources) as pool:
            inputs, faces = InputStore(pool, kept), FaceGuard(pool)
            cells = [with_overlap(cell, grid, faces) for cell in cells]
            outcomes = run_cells(inputs, cells, kept, toolkit)
            degraded = run_robustness(inputs, list(grid.robustness.conditions()), outcomes, kept)
            sanity_checks = run_sanity_checks(inputs, grid, outcomes)
        report, summary = assemble_report(grid, outcomes, degraded, sanity_checks)
        report.files |= config_file
        report.write(output, summary)
    return summary
