"""An experiment's output folder, which may gain results but never loses any."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import yaml

from synmorph.errors import SynmorphError
from synmorph.evaluation.report import report_folder
from synmorph.experiments.config import Experiment, ScoreFiles, as_yaml
from synmorph.experiments.grid import Cell
from synmorph.experiments.report import RESULTS
from synmorph.experiments.results import SCORES, score_table_name
from synmorph.io.folder import Folder
from synmorph.io.output_folder import OutputFolder

CONFIG, CELLS = "experiment.yaml", ".cells.yaml"


def open_folder(folder: Folder, config: str | Path, experiment: Experiment, cells: Sequence[Cell]) -> OutputFolder:
    """Check, before any work, that the results can go into the folder without replacing anything of the user's."""
    if not folder.is_local:
        raise SynmorphError("The report goes to a local folder. Only --models may lie on object storage.")
    if not folder.exists(CELLS):
        folder.require_empty()
    inputs = [config]
    for given in experiment.ready_detectors.values():
        if isinstance(given, ScoreFiles):
            inputs += [given.scores] if isinstance(given.scores, str) else given.scores.values()
    out = report_folder(folder.location, inputs, _unrecorded_files(folder))
    out.check([RESULTS, *map(score_table_name, cells)])
    return out


def claim(out: OutputFolder, config: str | Path, experiment: Experiment, cells: Sequence[Cell]) -> dict[str, bytes]:
    """Refuse a run that would change or drop a finished cell. Then write the config, and return it as a file."""
    folder = Folder(out.path)
    now = {"/".join(map(str, cell.names.values())): cell.fingerprint for cell in cells}
    unseeded = {(c.detector, c.training, c.test) for c in cells if c.recipe and not c.recipe.detector.learns}
    for name, fingerprint in (_recorded_cells(folder) if folder.exists(SCORES) else {}).items():
        detector, training, _, test = name.split("/")
        if now.get(name) != fingerprint and (name in now or (detector, training, test) not in unseeded):
            raise SynmorphError(
                f"{folder} holds results that this run would replace or drop, such as those of {detector} on {test}. "
                "Choose a new folder. With --models, it still reuses whatever is unchanged."
            )
    is_input = Path(config).is_file() and folder.exists(CONFIG) and (out.path / CONFIG).samefile(config)
    files = {} if is_input else {CONFIG: as_yaml(experiment, out.path)}
    out.check(files)
    folder.write(CELLS, yaml.safe_dump(now).encode())
    out.write(files, prune=False)
    return files


def _recorded_cells(folder: Folder) -> dict[str, str]:
    return yaml.safe_load(folder.read(CELLS)) if folder.exists(CELLS) else {}


def _unrecorded_files(folder: Folder) -> Iterator[str]:
    """Yield what an experiment wrote here before folders kept a record."""
    if cells := _recorded_cells(folder):
        yield from (CONFIG, RESULTS)
        yield from ("{}/{}/{}/seed-{}/{}.csv".format(SCORES, *name.split("/")) for name in cells)
