"""Which kind of node Ray's own autoscaler adds for which kind of task, with pretend GPUs."""

import json
import subprocess
import sys

from cluster.one_machine import one_machine_cluster
from tests.cluster.test_jobs import ROOT, as_client


def test_each_kind_of_task_brings_up_its_own_kind_of_node(tmp_path):
    with one_machine_cluster(nodes=1, gpus=1, idle_s=5) as cluster:
        command = [sys.executable, "-m", "tests.cluster.autoscaled_stages", cluster.address, tmp_path / "met"]
        driver = subprocess.run(command, cwd=ROOT, env=as_client(cluster), capture_output=True, text=True, timeout=900)
    assert driver.returncode == 0, driver.stderr
    assert driver.stdout.startswith("{"), "Ray's notices must stay off stdout"
    seen = json.loads(driver.stdout)
    on_cpu_node = {"tasks": [["cpu", "cpu", 0]], "nodes": ["cpu"]}
    assert seen["core"] == on_cpu_node  # though the CPU group was full, and tasks were waiting
    assert seen["gpu share"]["tasks"] == [["gpu", "cuda", 0.5]]  # with no flag, and no GPU node at the start
    assert seen["gpu"]["tasks"] == [["gpu", "cuda", 1]]
    assert seen["core until the gpu node goes"] == on_cpu_node
