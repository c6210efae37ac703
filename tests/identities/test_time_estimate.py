import pytest

from synmorph.config.build import load_config
from synmorph.health.timing import RENDERS, RenderTimes, estimate_from
from synmorph.pipeline.plan import Plan
from synmorph.runtime.executor import Resource

CONFIG = load_config("standard")
HOUR = 3600


class Hardware:
    def __init__(self, cores, gpus=0):
        self.cores, self.gpus = cores, gpus

    def capacity(self, resource):
        return self.gpus if self.gpus and resource is Resource.GPU else self.cores

    def device(self, resource):
        return "cuda" if self.gpus and resource is not Resource.CORE else "cpu"


def estimate(hardware, render=0, generator=0, people=200, **morph_hours):
    plan = Plan(people, {}, {"ifgs": 800}, 0, 1, dict.fromkeys(morph_hours, 1))
    seconds = {name: hours * HOUR for name, hours in morph_hours.items()}
    return estimate_from(hardware, CONFIG, plan, RenderTimes(render, generator, 0, None), seconds)


def test_without_a_gpu_one_lane_does_everything():
    found = estimate(Hardware(4), render=1, ubo=4, mipgan=8)
    assert found["hours"] == pytest.approx(3 + (200 * RENDERS["base"] + 800 * RENDERS["ifgs"]) / 4 / HOUR)
    assert (list(found["lanes"]), found["workers"], found["limited_by"]) == (["cpu"], 4, "the CPU workers")
    assert list(found["lanes"]["cpu"]["stages"]) == ["base", "ifgs", "ubo", "mipgan"]


@pytest.mark.parametrize(("ubo", "hours", "limit"), [(16, 2, "the GPUs"), (30 + 48, 5, "the CPU workers")])
def test_warps_run_on_the_cores_that_the_gpus_leave(ubo, hours, limit):
    found = estimate(Hardware(16, gpus=1), ubo=ubo, mipgan=2)
    assert (found["hours"], found["limited_by"]) == (pytest.approx(hours), limit)
    assert {lane: one["workers"] for lane, one in found["lanes"].items()} == {"gpu share": 16, "cpu": 16, "gpu": 1}


@pytest.mark.parametrize(("generator", "limit"), [(0.01, "the workers that share a GPU"), (0.5, "the GPUs")])
def test_workers_that_share_a_gpu_can_saturate_it(generator, limit):
    assert estimate(Hardware(8, gpus=1), render=1, generator=generator)["limited_by"] == limit


def test_a_large_cluster_is_limited_by_the_identity_rounds():
    assert estimate(Hardware(1000), render=1)["limited_by"].startswith("the identity rounds")
