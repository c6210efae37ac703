"""Simulations of choosing identities. The models are a stand-in, and all else is real unless a command says so.

python -m benchmarks.simulation --help
"""

import tempfile
import threading
import time
from collections import Counter
from collections.abc import Callable
from resource import RUSAGE_SELF, getrusage
from typing import Any

import numpy as np
import psutil
import typer

from benchmarks.simulation.stand_ins import DIMENSIONS, EMBEDDINGS, StandInSampler, StandInToolkit
from benchmarks.simulation.virtual_cluster import VirtualCluster
from synmorph.actors.pool import Pool
from synmorph.actors.resources import Resources
from synmorph.cli.output import print_table
from synmorph.datasets.info import DatasetInfo
from synmorph.datasets.manifest import ManifestRow
from synmorph.datasets.shard import Shard
from synmorph.datasets.splits import gender_quotas, split_sizes
from synmorph.identities.base import STEERED
from synmorph.identities.pairs import pair_up
from synmorph.identities.registry import exact_index
from synmorph.identities.rounds import choose_identities
from synmorph.identities.settings import Identities, Pairs
from synmorph.identities.subject import Subject
from synmorph.io.folder import Folder
from synmorph.recognition.protocol import unit
from synmorph.runtime.executor import Executor

DISTINCT, PAPER = 0.588, 0.45
ROLES = {"ray::Worker": "worker", "ray::Host": "registry"}
ROOMY = StandInSampler(resemblance=0, decay=0.007)
"""Its faces are far more varied than a real generator's, so that 100,000 of them fit."""
UNSTEERED = StandInSampler(settings=Identities(steering=0), render_s=0.72, decay=0.04)
"""It takes StyleGAN2's time, as in the `paper` preset. How many candidates that preset admits is not known."""

app = typer.Typer(help=__doc__, add_completion=False)


class DistantFolder(Folder):
    """Each of the driver's requests waits first. Workers get a plain folder, since the few here stand for many."""

    def __init__(self, location: str, latency_s: float) -> None:
        super().__init__(location)
        self.is_local, self._disk, self._latency_s = False, Folder(location), latency_s
        self.main_thread_waited_s = 0.0

    def write(self, name: str, data: Any) -> None:
        self._wait()
        self._disk.write(name, data)

    def _request(self, name: str, request: Callable[..., Any]) -> Any:
        self._wait()
        return self._disk._request(name, request)

    def _wait(self) -> None:
        time.sleep(self._latency_s)
        if threading.current_thread() is threading.main_thread():
            self.main_thread_waited_s += self._latency_s


@app.command()
def scale(people: int = 100_000, latency_ms: float = 25, workers: int = 2) -> None:
    """Choose identities through the real pool and registry, with a delay on each of the driver's storage requests."""
    with tempfile.TemporaryDirectory() as scratch, _warm_pool(workers) as pool:
        folder = DistantFolder(scratch, latency_ms / 1000)
        started, driver_started = time.perf_counter(), time.process_time()
        bases = _choose(pool, folder, ROOMY, people)
        bases.commit()
        seconds = time.perf_counter() - started
        costs = [("driver", time.process_time() - driver_started, getrusage(RUSAGE_SELF).ru_maxrss >> 10)]
        for process in psutil.Process().children(recursive=True):
            if name := next((role for title, role in ROLES.items() if process.name().startswith(title)), None):
                costs.append((name, sum(process.cpu_times()[:2]), process.memory_info().rss >> 20))
    candidates = _renders(bases) - bases.rejections[STEERED]
    occupied = folder.main_thread_waited_s + sum(spent for name, spent, _ in costs if name != "worker")
    print(f"Simulation of {people:,} people: {candidates:,} candidates, {_renders(bases):,} renders, {seconds:.0f} s.")
    print_table(["process", "processor seconds", "MB"], [(name, f"{spent:.1f}", size) for name, spent, size in costs])
    print(f"The driver waited {folder.main_thread_waited_s:.2f} s for storage. With that and the registry's time,")
    print(f"it handles {candidates / occupied:,.0f} candidates a second.", flush=True)
    nearest, search_seconds = _nearest_pair(np.array(list(bases.vectors[EMBEDDINGS].values())))
    print(f"The nearest two are {nearest:.4f} apart. The exact search for them took {search_seconds:.1f} s.")


@app.command()
def busy(workers: list[int], people: int = 2350, steering: bool = True) -> None:
    """Say how busy the rounds keep so many workers. A virtual clock takes the place of the pool."""
    sampler, rows = StandInSampler() if steering else UNSTEERED, []
    for count in workers:
        with tempfile.TemporaryDirectory() as scratch:
            cluster = VirtualCluster(count)
            bases = _choose(cluster, Folder(scratch), sampler, people, DISTINCT if steering else PAPER)
        cost = f"{_renders(bases) / people:.2f}", f"{cluster.busy_seconds / people:.2f}"
        rows.append((count, f"{cluster.utilisation:.0%}", f"{cluster.now:.0f}", *cost))
    print(f"Simulation of {people:,} identities:")
    print_table(["workers", "busy", "seconds", "renders for each", "worker seconds for each"], rows)


@app.command()
def pairing(people: int = 100_000) -> None:
    """Time the pairing of made-up people, in the default splits."""
    settings, rng, subjects = Identities(), np.random.default_rng(0), []
    for gender, quota in gender_quotas(people).items():
        for split, size in split_sizes(quota, settings.dev, settings.test).items():
            for embedding in rng.standard_normal((size, DIMENSIONS), np.float32):
                name = f"{len(subjects):07d}"
                row = ManifestRow(id=name, kind="base", identity=name, source="", split=split, gender=gender)
                subjects.append(Subject(row, np.empty(0), embedding))
    started, processor_started = time.perf_counter(), time.process_time()
    pairs = pair_up(subjects, Pairs(), 0)
    seconds, processor_seconds = time.perf_counter() - started, time.process_time() - processor_started
    print(f"Simulation: {len(pairs):,} pairs in {seconds:.1f} s, with {processor_seconds:.1f} s of processor time.")


def _warm_pool(workers: int) -> Pool:
    """Return a pool whose workers have started, so that a timing leaves that out."""
    pool, started = Pool(Resources(workers), toolkit=StandInToolkit), set[int]()
    while len(started) < workers:
        started.update(process for _, process in pool.map(_process_id, [()] * workers))
    return pool


def _process_id(toolkit: StandInToolkit) -> int:
    time.sleep(0.2)
    return psutil.Process().pid


def _choose(executor: Executor, folder: Folder, sampler: StandInSampler, people: int, apart: float = DISTINCT) -> Shard:
    bases, quotas = Shard(folder, "base", DatasetInfo(), "base"), Counter(gender_quotas(people))
    choose_identities(executor, sampler, bases, quotas, Counter(), apart, [], lambda: None)
    return bases


def _renders(bases: Shard) -> int:
    return len(bases.rows) + bases.rejections.total()


def _nearest_pair(embeddings: np.ndarray) -> tuple[float, float]:
    """Return the least distance between two embeddings, and the processor time that this exact search took."""
    index, similarity, started = exact_index(DIMENSIONS), -1.0, time.process_time()
    for block in np.array_split(unit(embeddings), max(len(embeddings) // 512, 1)):
        similarity = max(similarity, index.search(block, 1)[0].max(), np.triu(block @ block.T, 1).max())
        index.add(block)
    return 1 - similarity, time.process_time() - started


if __name__ == "__main__":
    app()
