"""The stages that make further bona fide images of each generated person: mated samples and controls."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

from synmorph.config.build import Config
from synmorph.datasets.manifest import ManifestRow
from synmorph.datasets.shard import Shard
from synmorph.identities.controls import make_controls
from synmorph.identities.mated import render_mated
from synmorph.identities.settings import MatedKind
from synmorph.pipeline.parents import read_row
from synmorph.pipeline.stage import HAS_IFGS, PlannedShard, ShardedStage, settings_under
from synmorph.pipeline.workspace import Workspace
from synmorph.runtime.executor import Resource
from synmorph.toolkit import Toolkit


class MatedSamples(ShardedStage):
    resource, job = Resource.GPU_SHARE, staticmethod(render_mated)

    def __init__(self, config: Config, kind: MatedKind) -> None:
        super().__init__(config, imported=False)
        self.name, self.title, self.sampler = kind, f"Mated samples ({kind})", config.mated_sampler(kind)

    @property
    def settings(self) -> dict[str, Any]:
        return settings_under(self.config, f"mated.{self.name}", "mated.max_distance")

    def plan(self, work: Workspace) -> list[PlannedShard]:
        return [PlannedShard(f"{self.name}-{subject.row.identity}", [subject.row.id]) for subject in work.subjects]

    def arguments(self, work: Workspace, shards: Sequence[PlannedShard]) -> Iterator[tuple[Any, ...]]:
        subjects = {subject.row.id: subject for subject in work.subjects}
        return ((self.sampler, subjects[planned.inputs[0]]) for planned in shards)


def render_controls(toolkit: Toolkit, shard: Shard, seed: int, count: int, enrolled: Sequence[ManifestRow]) -> None:
    for row, image in make_controls(seed, count, enrolled, partial(read_row, shard.folder)):
        shard.add(row, image, {})
    shard.commit()


class Controls(ShardedStage):
    name, title, resource, job = "control", "Controls", Resource.CORE, staticmethod(render_controls)

    @property
    def settings(self) -> dict[str, Any]:
        return {"controls": self.config.controls, HAS_IFGS: "ifgs" in self.config.mated.kinds}

    def plan(self, work: Workspace) -> list[PlannedShard]:
        subjects = work.subjects if self.config.controls else []
        return [PlannedShard(f"{self.name}-{subject.row.id}", [subject.row.id]) for subject in subjects]

    def arguments(self, work: Workspace, shards: Sequence[PlannedShard]) -> Iterator[tuple[Any, ...]]:
        subjects = {subject.row.id: subject.row for subject in work.subjects}
        bases = [subjects[planned.inputs[0]] for planned in shards]
        ifgs = work.ifgs_ids([base.identity for base in bases])
        rows = work.rows(key for ids in ifgs.values() for key in ids)
        for base in bases:
            yield self.config.seed, self.config.controls, [base, *(rows[key] for key in ifgs.get(base.identity, ()))]
