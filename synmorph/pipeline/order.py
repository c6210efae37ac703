"""Which stages a config asks for, and in what order they run."""

from synmorph.config.build import Config
from synmorph.pipeline.plan import Until
from synmorph.pipeline.stage import Stage
from synmorph.pipeline.stages.mated import Controls, MatedSamples
from synmorph.pipeline.stages.morphs import Morphs, Projections
from synmorph.pipeline.stages.people import Bases, ImportedPeople
from synmorph.runtime.executor import Resource


def stages_of(config: Config, imported: bool, until: Until | None = None) -> list[list[Stage]]:
    """Return groups of stages. Those of a group are queued together, so none may need another's images."""
    morphs: list[Stage] = [Morphs(config, imported, name) for name in config.morphs.methods]
    morphs.sort(key=lambda stage: stage.resource is not Resource.GPU)  # long tasks first, so that workers end together
    if imported:
        return [[ImportedPeople(config, imported)], [Projections(config, imported)], morphs]
    mated: list[Stage] = [MatedSamples(config, kind) for kind in config.mated.kinds]
    groups: list[list[Stage]] = [[Bases(config, imported)], mated, [*morphs, Controls(config, imported)]]
    return groups[: {"identities": 1, "mated": 2, None: 3}[until]]
