"""A driver that runs each kind of task on an autoscaling cluster, and prints where they ran and which nodes were up."""

import json
import sys
import time

import pytest
import ray
from ray.autoscaler.v2.sdk import get_cluster_status

from synmorph.actors.pool import Pool
from synmorph.actors.resources import Resources
from synmorph.runtime.executor import Resource
from tests.cluster.pretend import meet, placement, pretend_gpus_work
from tests.waiting import eventually


def main(address, meeting_place):
    def node_types():
        workers = [node for node in ray.nodes() if node["Alive"] and node["Resources"].get("CPU")]
        return sorted("gpu" if node["Resources"].get("GPU") else "cpu" for node in workers)

    def workers_are_pending():
        demands = get_cluster_status(address).resource_demands.ray_task_actor_demand
        return any(demand.bundles_by_count for demand in demands)

    def slowly(device):
        time.sleep(0.3)
        return placement(device)

    def until_the_gpu_node_goes():
        yield ()
        while "gpu" in node_types():
            yield ()

    def stage(job, tasks, resource):
        places = {(found.node_type, found.device, found.gpus) for _, found in pool.map(job, tasks, resource)}
        return {"tasks": sorted(places), "nodes": node_types()}

    pretend_gpus_work(pytest.MonkeyPatch())
    with Pool(Resources(address=address), toolkit=str) as pool:
        seen = {"core": stage(slowly, [()] * 15, Resource.CORE)}
        eventually(lambda: not workers_are_pending())  # while the pool is open, and nobody waits on it
        seen["gpu share"] = stage(meet, [(meeting_place, 2)] * 2, Resource.GPU_SHARE)
        seen["gpu"] = stage(placement, [()], Resource.GPU)
        seen["core until the gpu node goes"] = stage(slowly, until_the_gpu_node_goes(), Resource.CORE)
    print(json.dumps(seen))


if __name__ == "__main__":
    main(*sys.argv[1:])
