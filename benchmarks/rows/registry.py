"""Admission to the registry, journal included, against a NumPy product for each candidate that keeps nothing."""

import itertools
import tempfile

import numpy as np

from benchmarks.bench import Bench, Result, in_turns
from synmorph.identities.registry import IdentityRegistry
from synmorph.io.folder import Folder
from synmorph.recognition.protocol import unit

ROUND, TURNS, MIN_DISTANCE = 256, 3, 0.45


def registry(bench: Bench) -> list[Result]:
    return [Result(f"Registry admission at {size:,}", "ms", *_race(bench, size)) for size in (2350, 1_000_000)]


def _race(bench: Bench, size: int) -> list[float]:
    vectors = unit(np.random.default_rng(0).standard_normal((size + (1 + TURNS) * ROUND, 128), np.float32))
    rounds = np.split(vectors[size:].copy(), 1 + TURNS)
    held, theirs, numbers = size, iter(rounds), itertools.count()

    def baseline() -> None:
        nonlocal held
        for candidate in next(theirs):
            if 1 - (vectors[:held] @ candidate).max() >= MIN_DISTANCE:
                vectors[held] = candidate
                held += 1

    with tempfile.TemporaryDirectory(dir=bench.work) as scratch:
        ours = IdentityRegistry(Folder(scratch), "journal", MIN_DISTANCE, {"all": len(vectors)}, vectors[:size])
        return in_turns(baseline, lambda: ours.admit(n := next(numbers), rounds[n], ["all"] * ROUND), TURNS, ROUND)
