"""The pool on a machine without a GPU."""

import os
import signal
import subprocess
import sys
from itertools import count, islice
from pathlib import Path

import psutil
import pytest

from synmorph.actors import helper, scratch
from synmorph.actors import pool as pool_module
from synmorph.actors.cluster import Marker, MarkerCheck, NodeView
from synmorph.actors.pool import Pool
from synmorph.errors import SynmorphError
from synmorph.io.folder import Folder
from synmorph.runtime.executor import Resource
from tests.cluster.pretend import meet, placement
from tests.waiting import eventually


@pytest.fixture(scope="module")
def light_workers():
    """Workers that import no torch start at once."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(pool_module, "take_device", lambda claim: "cpu")
        yield


@pytest.fixture(scope="module")
def pool(cluster, light_workers):
    with Pool(toolkit=str) as pool:
        yield pool


def test_a_map_without_tasks_starts_nothing(monkeypatch):
    monkeypatch.setattr(pool_module, "ray_session", None)
    with Pool() as pool:
        assert list(pool.map(placement, iter([]), Resource.GPU)) == []


def test_one_set_of_workers_serves_every_resource(pool, tmp_path):
    first = {found.process for _, found in pool.map(meet, [(tmp_path, 2)] * 2)}
    for resource in Resource:
        assert {found.process for _, found in pool.map(placement, [()] * 4, resource)} <= first
        assert (pool.device(resource), pool.capacity(resource)) == ("cpu", 2)


def test_tasks_are_taken_only_as_workers_come_free(pool):
    taken, enough = count(), False
    tasks = ((next(taken),) for _ in iter(lambda: enough, True))
    results = pool.map(lambda _, number: -number, tasks)
    assert all(result == -place for place, result in islice(results, 500))
    enough = True
    assert 500 + len(list(results)) == next(taken) < 520


def test_tasks_may_be_added_while_waiting_and_may_come_from_another_map(pool):
    squares = pool.map(lambda _, number: number**2, [(number,) for number in range(20)])
    negated = pool.map(lambda _, number: -number, ((square,) for _, square in squares))
    halved = [pool.call(lambda _, number: number / 2, number) for _, number in negated]
    assert sorted(halved) == sorted(-(number**2) / 2 for number in range(20))


def test_a_tasks_own_error_is_raised_and_the_pool_goes_on(pool):
    def refuse(_):
        raise SynmorphError("Not this one.")

    with pytest.raises(SynmorphError, match=r"^Not this one\.$"):
        pool.call(refuse)
    assert pool.call(lambda device: device) == "cpu"


def test_a_lost_workers_task_is_repeated_but_not_for_ever(pool, tmp_path, monkeypatch):
    def die_once(_, mark):
        if not mark.exists():
            mark.touch()
            os._exit(1)
        return "done"

    monkeypatch.setattr(pool_module, "MAX_LOSSES", 2)
    assert pool.call(die_once, tmp_path / "died") == "done"
    with pytest.raises(SynmorphError, match="died 2 times"):
        pool.call(lambda _: os._exit(1))


def test_a_helper_has_no_gpu_raises_its_own_errors_and_is_restarted_only_so_often(pool, tmp_path, monkeypatch):
    class Journal:
        def __init__(self, file):
            self.text = file.read_text()

        def read(self, *, upper):
            return self.text.upper() if upper else self.text, os.getpid(), os.environ["CUDA_VISIBLE_DEVICES"]

        def die(self):
            os._exit(1)

    monkeypatch.setattr(helper, "MAX_RESTARTS", 1)
    with pytest.raises(FileNotFoundError):
        pool.actor(Journal, tmp_path / "absent").read(upper=False)
    (tmp_path / "journal").write_text("kept")
    journal = pool.actor(Journal, tmp_path / "journal")
    text, process, visible_gpus = journal.read(upper=True)
    assert (text, visible_gpus) == ("KEPT", "")
    os.kill(process, signal.SIGKILL)
    assert journal.read(upper=False)[0] == "kept"
    with pytest.raises(SynmorphError, match="Journal keeps dying"):
        journal.die()


def test_a_folder_that_is_only_read_may_be_rewritten_meanwhile(cluster, light_workers, pool, tmp_path):
    folder = Folder(tmp_path)
    folder.write("dataset.json", b"before")
    pool._end_workers()  # they hold the cluster's two cores
    with Pool.reading_from([folder], "dataset.json", None) as reader:
        folder.write("dataset.json", b"after")
        assert reader.call(lambda _: "ran") == "ran"


def test_a_node_is_refused_only_if_it_goes_on_seeing_something_else(tmp_path):
    (folder := Folder(tmp_path)).write("file", b"content")
    check, stale = MarkerCheck([marker := Marker(folder, "file")]), NodeView("10.0.0.7", [b"old"])
    check.require_same(stale, lambda: NodeView("10.0.0.7", [marker.digest()]))
    with pytest.raises(SynmorphError, match=f"10.0.0.7 does not see {tmp_path}"):
        check.require_same(stale, lambda: stale)


def test_a_killed_process_leaves_neither_its_scratch_folder_nor_what_it_adopted():
    script = """
import psutil, time
from synmorph.actors.scratch import scratch_folder
with scratch_folder() as scratch:
    scratch.adopt(leader := psutil.Popen(["sh", "-c", "sleep 600 & wait"], start_new_session=True))
    while not leader.children():
        time.sleep(0.01)
    print(scratch.path, leader.children()[0].pid, flush=True)
    time.sleep(600)
"""
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE, text=True) as driver:
        folder, grandchild = driver.stdout.readline().split()
        grandchild = psutil.Process(int(grandchild))
        driver.kill()
    eventually(lambda: not Path(folder).exists())
    assert not grandchild.is_running() or grandchild.status() == psutil.STATUS_ZOMBIE


def test_the_next_start_removes_an_abandoned_scratch_folder_and_no_other(tmp_path, monkeypatch):
    monkeypatch.setattr(scratch, "PARENT", tmp_path)
    for name, file in (("synmorph-abandoned", scratch.IN_USE), ("synmorph-notes", "notes.txt")):
        (tmp_path / name).mkdir()
        (tmp_path / name / file).touch()
    with scratch.scratch_folder() as first, scratch.scratch_folder() as second:
        assert set(tmp_path.iterdir()) == {first.path, second.path, tmp_path / "synmorph-notes"}
    assert list(tmp_path.iterdir()) == [tmp_path / "synmorph-notes"]
