"""Estimate how long a build will take on the workers at hand, from a short timed sample of each stage."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

from synmorph.config.build import Config
from synmorph.faces.face import FaceImage
from synmorph.identities.base import Candidate
from synmorph.identities.inspection import inspect
from synmorph.identities.schedule import usable_workers
from synmorph.io.png import encode_png
from synmorph.morphing.method import MorphMethod, ParentPair
from synmorph.pipeline.plan import Plan
from synmorph.runtime.executor import Executor, Resource, call
from synmorph.toolkit import Toolkit

RENDERS = {"base": 4.5, "ifgs": 1.3, "ifgd": 1.2, "frpca": 1.3}
"""What each kept image costs in checked renders, about as in a `standard` build. Bases cost more as a set grows."""
CPU = "cpu"
"""The lane of all the work that runs without a GPU, whatever resource it declares."""
WORKERS_OF = {CPU: "the CPU workers", Resource.GPU_SHARE: "the workers that share a GPU", Resource.GPU: "the GPUs"}


class Cluster(Executor, Protocol):
    def capacity(self, resource: Resource) -> int:
        """Return how many tasks that need `resource` can run at once."""

    def device(self, resource: Resource) -> str:
        """Return where those tasks run."""


class RenderTimes(NamedTuple):
    """The seconds that one worker takes for an image, and two faces for timing the morphs."""

    checked_render: float
    generator: float
    encode: float
    parents: ParentPair


@dataclass(frozen=True)
class StageTime:
    """How long a stage would take if it had its lane to itself, and what keeps it from being faster."""

    stage: str
    lane: str
    workers: int
    hours: float
    limit: str


def estimate_time(cluster: Cluster, config: Config, plan: Plan) -> dict[str, Any]:
    """Return the dry run's `hours`, `workers`, `lanes` and `limited_by`. They leave out the time that storage takes."""
    times = call(cluster, time_renders, config)
    methods = {name: config.method(name) for name, count in plan.morphs.items() if count}
    morphs = {
        name: call(cluster, time_morph, method, times.parents, resource=method.resource)
        for name, method in methods.items()
    }
    return estimate_from(cluster, config, plan, times, morphs)


def estimate_from(
    cluster: Cluster, config: Config, plan: Plan, times: RenderTimes, morph_seconds: dict[str, float]
) -> dict[str, Any]:
    """Work out the estimate from the seconds that one worker takes for a render and for a morph of each method."""
    renders = [
        _rendering(cluster, config, kind, count, times)
        for kind, count in ({"base": plan.identities} | plan.mated).items()
        if count
    ]
    together = [
        _stage(cluster, name, config.method(name).resource, plan.morphs[name] * (seconds + times.encode))
        for name, seconds in morph_seconds.items()
    ]
    together += [_stage(cluster, "control", Resource.CORE, plan.controls * times.encode)] if plan.controls else []
    delays = [(stage.limit, stage.hours) for stage in renders] + _side_by_side(together)
    by_limit = {limit: sum(hours for cause, hours in delays if cause == limit) for limit, _ in delays}
    lanes: dict[str, dict[str, Any]] = {}
    for stage in (*renders, *together):
        lane = lanes.setdefault(stage.lane, {"workers": stage.workers, "hours": 0.0, "stages": {}})
        lane["hours"] += stage.hours
        lane["stages"][stage.stage] = stage.hours
    return {
        "hours": sum(by_limit.values()),
        "workers": max(lane["workers"] for lane in lanes.values()),
        "lanes": lanes,
        "limited_by": max(by_limit, key=by_limit.__getitem__),
    }


def time_renders(toolkit: Toolkit, config: Config) -> RenderTimes:
    models, seeds = toolkit.face_models(config.models), [0, 1]
    latents = config.base_sampler.examples(models, [Candidate("female", number) for number in seeds])
    checked = _seconds(lambda: inspect(models, latents, seeds, config.passport))
    started, images = time.perf_counter(), models.generator.render(latents, seeds)
    generator = time.perf_counter() - started
    a, b = (FaceImage(image, models.locator.find(image), w) for image, w in zip(images, latents, strict=True))
    encode = _seconds(lambda: encode_png(a.image, None, config.compress))
    return RenderTimes(checked / len(seeds), generator / len(seeds), encode, ParentPair(a, b, 0.5))


def time_morph(toolkit: Toolkit, method: MorphMethod, parents: ParentPair) -> float:
    return method.seconds(lambda timed: _seconds(lambda: timed.morph(toolkit, [parents])))


def _stage(cluster: Cluster, name: str, resource: Resource, worker_seconds: float) -> StageTime:
    lane, workers = CPU if cluster.device(resource) == "cpu" else resource.value, cluster.capacity(resource)
    return StageTime(name, lane, workers, worker_seconds / workers / 3600, WORKERS_OF[lane])


def _rendering(cluster: Cluster, config: Config, kind: str, count: int, times: RenderTimes) -> StageTime:
    """More workers stop helping once their GPUs are saturated, or once the identity rounds have no task for them."""
    seconds = count * (RENDERS[kind] * times.checked_render + times.encode)
    stage = _stage(cluster, kind, Resource.GPU_SHARE, seconds)
    bounds = [(stage.hours, stage.limit)]
    if stage.lane != CPU:
        on_gpu = count * RENDERS[kind] * times.generator / cluster.capacity(Resource.GPU)
        bounds.append((on_gpu / 3600, WORKERS_OF[Resource.GPU]))
    if kind == "base":
        usable = usable_workers(count, bool(config.identities.steering))
        bounds.append((seconds / usable / 3600, f"the identity rounds, which keep about {usable} workers busy"))
    return StageTime(kind, stage.lane, stage.workers, *max(bounds, key=lambda bound: bound[0]))


def _side_by_side(stages: Sequence[StageTime]) -> list[tuple[str, float]]:
    """Return the hours that each stage adds when all are queued together, with what limits it.

    The stages on GPUs take turns, and meanwhile the others run on the cores that those leave free.
    """
    on_gpu, on_cpu = [one for one in stages if one.lane != CPU], [one for one in stages if one.lane == CPU]
    delays = [(stage.limit, stage.hours) for stage in on_gpu]
    if on_cpu:
        overlap = sum(stage.hours * max(1 - stage.workers / on_cpu[0].workers, 0) for stage in on_gpu)
        delays.append((WORKERS_OF[CPU], max(sum(stage.hours for stage in on_cpu) - overlap, 0)))
    return delays


def _seconds(work: Callable[[], object]) -> float:
    work()  # the first call loads models and plans kernels
    started = time.perf_counter()
    work()
    return time.perf_counter() - started
