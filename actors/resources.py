"""Where and how widely a job runs."""

from dataclasses import dataclass

from synmorph.errors import SynmorphError

SMALLEST_GPU_SHARE = 0.01


@dataclass(frozen=True)
class Resources:
    workers: int | None = None
    """The most workers at once. By default there is one for each core, or on a cluster as many as it will give."""
    address: str | None = None
    """A Ray cluster to join. By default it is RAY_ADDRESS, or else a private one on this machine."""
    gpus_per_worker: float | None = None
    """The share of a GPU for every task that can use one, or 0 for the CPU. By default each takes what it needs."""

    def __post_init__(self) -> None:
        if self.workers is not None and self.workers < 1:
            raise SynmorphError(f"The number of workers must be at least 1, not {self.workers}.")
        if self.gpus_per_worker and not SMALLEST_GPU_SHARE <= self.gpus_per_worker <= 1:
            raise SynmorphError(
                f"A worker takes no GPU, or between {SMALLEST_GPU_SHARE} and 1, not {self.gpus_per_worker}."
            )
