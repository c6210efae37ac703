"""A stage makes one type of image, as named shards. It declares its settings, and what a task needs."""

import hashlib
import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

from synmorph.config.build import Config
from synmorph.datasets.shard import Shard
from synmorph.errors import SynmorphError
from synmorph.io.settings import flatten
from synmorph.pipeline.workspace import Workspace
from synmorph.runtime.executor import Resource
from synmorph.runtime.progress import progress

HAS_IFGS = "whether mated.kinds has ifgs"
"""IFGS images that came after the morphs and controls would be the only enrolment images that none was made from."""

Wait = Callable[[], None]


class PlannedShard(NamedTuple):
    name: str
    inputs: Sequence[Any]
    """The ids of the images that it is made from. A None among them was removed, and spares them the check."""
    images: int = 1
    """What it counts for in the progress bar."""


class Stage(ABC):
    name: str
    """Its shards record this."""
    title: str
    resource: Resource

    def __init__(self, config: Config, imported: bool) -> None:
        self.config, self.imported = config, imported

    @property
    @abstractmethod
    def settings(self) -> dict[str, Any]:
        """The settings that decide its images, by dotted key. Once it has a finished shard, none of them may change."""

    @cached_property
    def settings_hash(self) -> str:
        return digest(self.settings)

    @abstractmethod
    def start(self, work: Workspace) -> Wait:
        """Queue whatever is not finished, and return a function that waits for it."""

    def shard(self, work: Workspace, name: str, inputs: Sequence[Any] = ()) -> Shard:
        return Shard(work.folder, name, work.info, self.name, self.settings_hash, digest(inputs))


class ShardedStage(Stage):
    """A stage whose shards are independent tasks."""

    job: Callable[..., None]
    """A worker runs `job(toolkit, shard, *arguments)`."""

    @abstractmethod
    def plan(self, work: Workspace) -> Iterable[PlannedShard]:
        """Name every shard, finished or not."""

    @abstractmethod
    def arguments(self, work: Workspace, shards: Sequence[PlannedShard]) -> Iterable[tuple[Any, ...]]:
        """Give the job's arguments for each of the shards that are still to be made."""

    def start(self, work: Workspace) -> Wait:
        todo, total, finished = [], 0, work.contents.inputs
        for planned in self.plan(work):
            total += planned.images
            if planned.name not in finished:
                todo.append(planned)
            elif None not in planned.inputs and finished[planned.name] not in (None, digest(planned.inputs)):
                raise SynmorphError(
                    f"The finished shard {planned.name} in {work.folder} was made from other images than this build "
                    "would use. Restore the dataset's own files from a copy, or build into a new folder."
                )
        if not todo:
            return lambda: None
        work.begin()
        work.await_checks()
        results = work.executor.map(self.job, self._tasks(work, todo), self.resource)

        def wait() -> None:
            with progress(self.title, total, total - sum(planned.images for planned in todo)) as advance:
                for place, _ in results:
                    advance(todo[place].images)
            work.contents.take_in(planned.name for planned in todo)

        return wait

    def _tasks(self, work: Workspace, todo: Sequence[PlannedShard]) -> Iterator[tuple[Any, ...]]:
        for planned, arguments in zip(todo, self.arguments(work, todo), strict=True):
            yield self.shard(work, planned.name, planned.inputs), *arguments


def settings_under(config: Config, *prefixes: str) -> dict[str, Any]:
    """Return the config's settings whose dotted keys are, or start with, one of the prefixes."""
    every: Mapping[str, Any] = dict(flatten(config.model_dump(mode="json")))
    return {key: value for key, value in every.items() if any(f"{key}.".startswith(f"{p}.") for p in prefixes)}


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]
