"""Scenarios for a process whose Ray has four cores and one pretend GPU."""

import io
import time
from contextlib import ExitStack, contextmanager, redirect_stderr

import pytest

from synmorph.actors.launcher import ray_session
from synmorph.actors.pool import Pool
from synmorph.actors.resources import Resources
from synmorph.runtime.executor import Resource
from tests.cluster.pretend import meet, placement, pretend_gpus_work

session = ExitStack()


def start():
    session.enter_context(ray_session(cpus=4, num_gpus=1, _memory=16 << 30))


def stop():
    session.close()


@contextmanager
def pretending(**resources):
    with pytest.MonkeyPatch.context() as patch, Pool(Resources(**resources), toolkit=str) as pool:
        pretend_gpus_work(patch)
        yield pool


def results(mapped):
    return [found for _, found in mapped]


def run_a_builds_stages(folder):
    def once_the_gpu_is_free(device):
        import ray

        deadline = time.monotonic() + 300
        while ray.available_resources().get("GPU") != 1:
            assert time.monotonic() < deadline, "an idle worker keeps the GPU"
            time.sleep(0.1)
        return placement(device)[:2]

    with pretending() as pool:
        capacities = {resource.value: pool.capacity(resource) for resource in Resource}
        sharing = results(pool.map(meet, [(folder / "sharing", 4)] * 4, Resource.GPU_SHARE))
        beside = pool.map(meet, [(folder / "together", 4)] * 3, Resource.CORE)
        whole = results(pool.map(meet, [(folder / "together", 4)], Resource.GPU))
        return capacities, sharing, whole, results(beside), pool.call(once_the_gpu_is_free, resource=Resource.CORE)


def run_with_flags():
    seen = {}
    for name, share in (("half", 0.5), ("none", 0)):
        with pretending(gpus_per_worker=share) as pool:
            seen[name] = {r.value: (pool.capacity(r), *pool.call(placement, resource=r)[:2]) for r in Resource}
    with pretending(workers=1) as pool:
        shared, cores = (pool.map(placement, [()] * 20, resource) for resource in (Resource.GPU_SHARE, Resource.CORE))
        seen["processes of one worker"] = max(len({found.process for _, found in each}) for each in (shared, cores))
    return seen


def run_without_pretending():
    with redirect_stderr(said := io.StringIO()), Pool() as pool:
        [device] = {pool.call(lambda toolkit: toolkit.device, resource=resource) for resource in Resource}
    return device, said.getvalue()
