"""Where and how widely a job runs. None of this changes its results."""

from dataclasses import dataclass

from synmorph.errors import SynmorphError


@dataclass(frozen=True)
class Resources:
    workers: int | None = None
    """By default one for each GPU, or else for each core; on a cluster, as many as it will give."""
    address: str | None = None
    """A Ray cluster to join. By default RAY_ADDRESS, or else a private one on this machine."""
    gpus_per_worker: float | None = None
    """It may be a fraction. By default 1 if the cluster has a GPU at the start."""

    def __post_init__(self) -> None:
        if self.workers is not None and self.workers < 1:
            raise SynmorphError(f"The number of workers must be at least 1, not {self.workers}.")
        if self.gpus_per_worker is not None and not 0 <= self.gpus_per_worker <= 1:
            raise SynmorphError(f"A worker takes between 0 and 1 GPU, not {self.gpus_per_worker}.")
