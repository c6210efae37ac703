"""What the side-by-side rows share: where peers and kept work lie, some faces, and a fair stopwatch."""

import statistics
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from synmorph.config.build import Config
from synmorph.faces.face import FaceImage
from synmorph.identities.base import GENDERS, Candidate
from synmorph.toolkit import Toolkit

CONFIG = Config(seed=2027)
"""No setting was tuned on this seed's faces."""


class Skipped(Exception):
    """The row's baseline is not at hand."""


@dataclass(frozen=True)
class Result:
    """Costs, so less is better."""

    path: str
    unit: str
    baseline: float
    ours: float
    note: str = ""


@dataclass(frozen=True)
class Bench:
    peers: Path | None
    work: Path
    device: str

    @cached_property
    def toolkit(self) -> Toolkit:
        return Toolkit(self.device)

    def peer(self, name: str) -> Path:
        """A checkout, made importable."""
        if not (self.peers and (self.peers / name).is_dir()):
            raise Skipped(f"--peers names no folder that holds {name}")
        sys.path.insert(0, str(self.peers / name))
        return self.peers / name

    def faces(self, count: int) -> list[FaceImage]:
        """Women and men, two by two."""
        candidates = [Candidate(list(GENDERS)[number // 2 % 2], number) for number in range(count)]
        latents = CONFIG.base_sampler.examples(self.toolkit.face_models(CONFIG.models), list(candidates))
        images = self.toolkit.generator("mobilestylegan").render(latents, range(count))
        return [
            FaceImage(image, self.toolkit.face_locator.find(image), w) for image, w in zip(images, latents, strict=True)
        ]


def in_turns(baseline: Callable[[], object], ours: Callable[[], object], turns: int, items: int = 1) -> list[float]:
    """Each side's median milliseconds an item. They alternate, so that noise hits both, after a turn to warm up."""
    times = [[seconds(baseline), seconds(ours)] for _ in range(1 + turns)][1:]
    return [1000 * statistics.median(side) / items for side in zip(*times, strict=True)]


def seconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started
