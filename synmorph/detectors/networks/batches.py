"""Training batches. Each follows from the seed and its step alone, so they can be made in any order."""

from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import NamedTuple, Protocol

import numpy as np

from synmorph.detectors.detector import Examples
from synmorph.detectors.networks.augmentation import Augmentation
from synmorph.runtime.seeds import derive_rng

THREADS, AHEAD = 4, 8  # for a GPU, this many threads keep this many batches ready


class BatchSettings(Protocol):
    @property
    def batch(self) -> int: ...

    @property
    def augmentation(self) -> Augmentation: ...


class Batch(NamedTuple):
    """The first half are bona fides, and the rest are morphs."""

    crops: np.ndarray
    classes: np.ndarray


def training_batches(
    train: Examples, settings: BatchSettings, seed: int, steps: Iterable[int], device: str
) -> Iterator[Batch]:
    """Yield the augmented batch of each step. For a GPU, threads make the next ones while it works on this one."""

    def make(step: int) -> Batch:
        rng = derive_rng(seed, "batch", step)
        rows = train.draw(rng, settings.batch)
        inputs = train.inputs[rows]
        crops = [settings.augmentation.apply(crop, rng) for crop in inputs.reshape(-1, *inputs.shape[-3:])]
        return Batch(np.stack(crops).reshape(inputs.shape), train.classes[rows])

    if device == "cpu":  # the worker's one core is already busy
        yield from map(make, steps)
        return
    with ThreadPoolExecutor(THREADS) as threads:
        coming = deque[Future[Batch]]()
        for step in steps:
            coming.append(threads.submit(make, step))
            if len(coming) > AHEAD:
                yield coming.popleft().result()
        while coming:
            yield coming.popleft().result()
