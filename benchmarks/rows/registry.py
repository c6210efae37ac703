"""Time admission to the registry against a NumPy product for each candidate."""

import numpy as np

from benchmarks.bench import Bench, Result, in_turns
from synmorph.identities.registry import Applicant, IdentityRegistry
from synmorph.recognition.protocol import unit

ROUND, TURNS, MIN_DISTANCE = 256, 3, 0.45


def registry(bench: Bench) -> list[Result]:
    return [Result(f"Registry admission at {size:,}", "ms", *_race(size)) for size in (2350, 1_000_000)]


def _race(size: int) -> list[float]:
    vectors = unit(np.random.default_rng(0).standard_normal((size + (1 + TURNS) * ROUND, 128), np.float32))
    rounds = np.split(vectors[size:].copy(), 1 + TURNS)
    held, theirs = size, iter(rounds)

    def baseline() -> None:
        nonlocal held
        for candidate in next(theirs):
            if 1 - (vectors[:held] @ candidate).max() >= MIN_DISTANCE:
                vectors[held] = candidate
                held += 1

    ours, applicants = IdentityRegistry(MIN_DISTANCE), iter([[Applicant(one, "any") for one in r] for r in rounds])
    ours.extend(0, vectors[:size])
    return in_turns(baseline, lambda: ours.admit(ours.size, next(applicants), {"any": ROUND}), TURNS, ROUND)
