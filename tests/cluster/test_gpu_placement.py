"""Where tasks run on a machine with four cores and one pretend GPU. It has a Ray of its own, in another process."""

import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor

import pytest

from synmorph.actors.placement import Claim, Gpu, Room
from synmorph.runtime.executor import Node
from tests.cluster import gpu_machine

GIB = 1 << 30


@pytest.fixture(scope="module")
def on_gpu_machine():
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        process.submit(gpu_machine.start).result()
        yield lambda scenario, *arguments: process.submit(scenario, *arguments).result()
        process.submit(gpu_machine.stop).result()


def test_every_core_shares_the_gpu_and_gives_way_to_a_task_that_needs_it_whole(on_gpu_machine, tmp_path):
    capacities, sharing, whole, beside, after = on_gpu_machine(gpu_machine.run_a_builds_stages, tmp_path)
    assert capacities == {"core": 4, "gpu share": 4, "gpu": 1}
    assert [found[:2] for found in sharing] == [("cuda", 0.25)] * 4
    assert [found[:2] for found in whole] == [("cuda", 1)]
    assert [found[:2] for found in beside] == [("cpu", 0)] * 3  # at the same time as the whole GPU's task
    assert after == ("cpu", 0)  # it waited until Ray had the GPU back


def test_the_flags_set_the_share_and_the_number_of_workers(on_gpu_machine):
    seen = on_gpu_machine(gpu_machine.run_with_flags)
    assert seen["half"] == {"core": (4, "cpu", 0), "gpu share": (2, "cuda", 0.5), "gpu": (2, "cuda", 0.5)}
    assert seen["none"] == dict.fromkeys(["core", "gpu share", "gpu"], (4, "cpu", 0))
    assert seen["processes of one worker"] == 1


@pytest.mark.skipif(os.path.exists("/dev/nvidia0"), reason="torch may really use this machine's GPU")  # noqa: PTH110
def test_a_gpu_that_torch_cannot_use_is_named_and_the_job_runs_on_the_cpu(on_gpu_machine):
    device, said = on_gpu_machine(gpu_machine.run_without_pretending)
    assert device == "cpu"
    assert said.count("torch cannot use it") == 1 and "runs on the CPU" in said


@pytest.mark.parametrize(
    ("cores", "gpus", "memory_gib", "workers"), [(16, 1, 80, 16), (16, 1, 15, 6), (48, 4, 22, 32), (3, 1, 80, 3)]
)
def test_a_gpu_is_shared_by_its_cores_as_far_as_its_memory_allows(cores, gpus, memory_gib, workers):
    node = Node("a", cores, 256 * GIB, gpus)
    claim = Claim.sharing(Gpu(memory_gib * GIB, cores), node)
    room = Room.of([node], None)
    assert (room.take(claim, 100), room.take(Claim(), 100)) == (workers, cores - workers)


def test_a_workers_gpu_memory_does_not_depend_on_the_number_of_workers():
    claims = [Claim.sharing(Gpu(80 * GIB, 16), Node("a", workers, 256 * GIB, 1)) for workers in (1, 4, 16)]
    assert [(claim.gpus, claim.gpu_memory) for claim in claims] == [(1, 1 / 16), (1 / 4, 1 / 16), (1 / 16, 1 / 16)]
