"""The bookkeeping of a dataset as large as SynMorph's, and of one ten times that, on made-up rows.

python -m benchmarks.scale [ROWS...]

Each job runs in a new process. That process's processor time and peak memory are reported, without its workers'.
"""

import multiprocessing
import re
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import typer

import synmorph
from benchmarks.made_up_dataset import identity, write_made_up_dataset
from synmorph.cli.output import print_table
from synmorph.evaluation.attack_potential import Comparisons, attack_potential
from synmorph.evaluation.error_rates import error_rates

Job = Callable[[Path, int, int], object]
ONE_WORKER = synmorph.Resources(workers=1)


def remove(folder: Path, rows: int, people: int) -> None:
    synmorph.remove(folder, identities=identity(0))


def grow(folder: Path, rows: int, people: int) -> None:
    """Add two people, with their samples and morphs."""
    synmorph.build(folder, identities=people + 1, resources=ONE_WORKER)


def repair(folder: Path, rows: int, people: int) -> None:
    """Find one lost image and make it again. Real images would add the time that it takes to read them all."""
    next(folder.glob("images/ifgs/*/*.png")).unlink()
    assert len(synmorph.repair(folder, resources=ONE_WORKER).restored) == 1


def verify(folder: Path, rows: int, people: int) -> None:
    assert synmorph.verify(folder).ok


def det(folder: Path, rows: int, people: int) -> None:
    rng, morph = np.random.default_rng(0), np.arange(rows) % 2
    table = pd.DataFrame({"label": np.array(["bonafide", "morph"])[morph], "score": rng.normal(2 * morph)})
    error_rates(table, resamples=0)


def map_matrix(folder: Path, rows: int, people: int) -> None:
    """A third of the rows are morphs, each with five attempts for each parent."""
    attack_potential({"frs": Comparisons(np.random.default_rng(0).random((rows // 3, 2, 5)), 0.5, False)})


def main(rows: list[int] = typer.Argument(None)) -> None:  # noqa: B008
    for count in rows or (700_000, 7_000_000):
        spawn = multiprocessing.get_context("spawn")
        with tempfile.TemporaryDirectory() as folder, ProcessPoolExecutor(1, spawn, max_tasks_per_child=1) as pool:
            people = pool.submit(write_made_up_dataset, Path(folder), count).result()
            jobs = (remove, grow, repair, verify, det, map_matrix)
            table = [(job.__name__, *pool.submit(_cost, job, Path(folder), count, people).result()) for job in jobs]
        print_table([f"job, on {count:,} rows", "seconds", "peak MB"], table)


def _cost(job: Job, folder: Path, rows: int, people: int) -> tuple[str, int]:
    started = time.process_time()
    job(folder, rows, people)
    peak = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]
    return f"{time.process_time() - started:.1f}", int(peak) // 1024


if __name__ == "__main__":
    typer.run(main)
