"""The driver, the registry and the journal, with made-up faces in place of the models."""

import pickle
import tempfile
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.simulation.stand_ins import EMBEDDINGS, StandInSampler, StandInToolkit
from benchmarks.simulation.virtual_cluster import VirtualCluster
from synmorph.datasets.info import DatasetInfo
from synmorph.datasets.shard import Shard, finished_shards
from synmorph.datasets.splits import gender_quotas
from synmorph.errors import SynmorphError
from synmorph.identities import registry, schedule
from synmorph.identities.journal import CANDIDATES, admitted_so_far
from synmorph.identities.rounds import choose_identities
from synmorph.identities.separation import UnreachableDiversity
from synmorph.identities.settings import Identities
from synmorph.io.folder import Folder
from synmorph.recognition.protocol import distance_matrix
from tests.conftest import snapshot
from tests.in_process import InProcess, Interrupted

APART = 0.588
SAMPLER = StandInSampler()
few = settings(derandomize=True, deadline=None, max_examples=8)


def choose(folder, executor=None, people=30, sampler=SAMPLER, known=(), first_numbers=()):
    bases, quotas = Shard(Folder(folder), "base", DatasetInfo(), "base"), Counter(gender_quotas(people))
    choose_identities(
        executor or workers(2), sampler, bases, quotas, Counter(first_numbers), APART, known, lambda: None
    )
    return bases


def workers(count):
    return VirtualCluster(count, counts_driver_time=False)


def killed_after(tasks, folder, **options):
    with pytest.raises(Interrupted):
        choose(folder, InProcess(StandInToolkit(), stop_after=tasks), **options)


def embeddings(bases):
    return np.array(list(bases.vectors[EMBEDDINGS].values()))


def everything(bases):
    """Return all that a cohort leaves behind, after checking that its images are exactly those of its rows."""
    images = {f"images/{name}": sha256 for name, sha256 in snapshot(Path(bases.folder.location, "images")).items()}
    assert images == {row.path: row.sha256 for row in bases.rows}
    vectors = {(table, key): one.tobytes() for table, found in bases.vectors.items() for key, one in found.items()}
    return bases.rows, dict(bases.rejections), vectors


@few
@given(st.integers(0, 999), st.integers(1, 40), st.sampled_from([0, 1, 3]))
def test_any_workers_give_one_cohort_that_fills_the_quotas_and_keeps_its_distance(seed, people, steering):
    sampler, results = StandInSampler(seed, settings=Identities(steering=steering)), []
    for executor in (workers(1), workers(50), InProcess(StandInToolkit(), backwards=True)):
        with tempfile.TemporaryDirectory() as folder:
            results.append(everything(bases := choose(folder, executor, people, sampler)))
    assert results[0] == results[1] == results[2]
    assert Counter(row.gender for row in bases.rows) == +Counter(gender_quotas(people))
    assert (distance_matrix(embeddings(bases), embeddings(bases)) + np.eye(people)).min() >= APART


@few
@given(st.integers(0, 999), st.lists(st.integers(0, 10), min_size=1, max_size=3))
def test_kills_at_any_task_change_nothing(seed, kills):
    sampler = StandInSampler(seed)
    with tempfile.TemporaryDirectory() as whole, tempfile.TemporaryDirectory() as folder:
        for tasks in kills:
            killed_after(tasks, folder, sampler=sampler)
        assert everything(choose(folder, sampler=sampler)) == everything(choose(whole, sampler=sampler))


def test_a_kill_loses_no_more_than_a_round(tmp_path):
    whole, rest = InProcess(StandInToolkit()), InProcess(StandInToolkit())
    choose(tmp_path / "whole", whole)
    killed_after(22, tmp_path / "out")
    assert 0 < admitted_so_far(Folder(tmp_path / "out")) < 30
    choose(tmp_path / "out", rest)
    assert 22 + rest.ran.total() < whole.ran.total() + schedule.SMALLEST_ROUND


@pytest.mark.parametrize("harm", [Path.unlink, lambda file: file.write_bytes(b"cut short")], ids=["lost", "damaged"])
@pytest.mark.parametrize("which", [0, -1])
def test_rounds_that_the_journal_has_lost_are_made_again(tmp_path, harm, which):
    killed_after(12, tmp_path / "out")
    killed_after(12, tmp_path / "out")
    harm(sorted(tmp_path.glob("out/candidates/parts/*"))[which])
    killed_after(5, tmp_path / "out")
    assert everything(choose(tmp_path / "out")) == everything(choose(tmp_path / "whole"))


def test_candidates_of_the_first_format_are_chosen_again_and_earlier_people_are_kept(tmp_path):
    folder, earlier = Folder(tmp_path), "images/base/00/mobilestylegan-0-f000004-base.png"
    old = ["candidates/parts/000000-0001.parquet", "images/base/00/mobilestylegan-0-f000005-base.png"]
    for name in (*old, earlier, "images/base/00/notes.txt"):
        folder.write(name, b"old")
    bases = choose(tmp_path, people=6, first_numbers={"female": 5})
    assert min(row.id for row in bases.rows) >= "mobilestylegan-0-f000005"
    assert not any(map(folder.exists, old)) and folder.list("images/base/00") == [Path(earlier).name, "notes.txt"]


def test_more_known_faces_after_a_kill_are_avoided_too(tmp_path):
    known = list(embeddings(choose(tmp_path / "others")))  # the same seed would give these very people again
    killed_after(20, tmp_path / "out", known=known[:1])
    bases = choose(tmp_path / "out", known=known)
    everything(bases)
    assert distance_matrix(embeddings(bases), np.array(known)).min() >= APART


def test_no_task_grows_with_the_set(tmp_path, monkeypatch):
    monkeypatch.setattr(registry, "NEIGHBOURS", 16)

    def largest_task(known):
        sizes, cluster = [], workers(2)
        send = cluster.map
        cluster.map = lambda job, tasks, _: send(job, (sizes.append(len(pickle.dumps(one))) or one for one in tasks))
        faces = list(np.random.default_rng(0).standard_normal((known, 128)))
        assert choose(tmp_path / str(known), cluster, 40, known=faces).rejections["base: steered"]
        return max(sizes)

    assert 16 * 128 * 4 < largest_task(5000) < largest_task(20) + 100


def test_tasks_of_several_attempts_give_the_same_cohort(tmp_path, monkeypatch):
    expected = everything(choose(tmp_path / "single"))
    monkeypatch.setattr(schedule, "TASKS_IN_A_WINDOW", 5)
    assert everything(choose(tmp_path / "batched")) == expected


def test_workers_do_not_wait_for_a_round_to_end(tmp_path):
    choose(tmp_path, cluster := workers(12), 400)
    assert cluster.utilisation > 0.8


def test_hopeless_settings_are_refused_early_however_many_people_are_asked_for(tmp_path):
    with pytest.raises(UnreachableDiversity, match="typically"):
        choose(tmp_path, cluster := workers(2), 100_000, replace(SAMPLER, resemblance=0.7))
    assert cluster.busy_seconds < 30 * SAMPLER.render_s


def test_a_build_that_ran_out_of_patience_goes_on_with_more(tmp_path):
    def sampler(patience):
        return replace(SAMPLER, faults=0.8, settings=Identities(patience=patience))

    with pytest.raises(SynmorphError, match=r"3 rejections in a row.*made-up fault"):
        choose(tmp_path / "out", people=8, sampler=sampler(3))
    assert finished_shards(Folder(tmp_path / "out"), CANDIDATES)
    resumed, whole = (choose(tmp_path / name, people=8, sampler=sampler(300)) for name in ("out", "whole"))
    assert everything(resumed) == everything(whole)


def test_a_journal_that_cannot_be_written_stops_the_build(tmp_path, monkeypatch):
    def refuse(folder, name, table):
        raise SynmorphError("The disk is full.")

    monkeypatch.setattr(Folder, "write_parquet", refuse)
    with pytest.raises(SynmorphError, match="disk is full"):
        choose(tmp_path)
