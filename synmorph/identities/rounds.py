"""Choose a cohort of identities. Workers render candidates in rounds, and the registry judges the rounds in order.

A candidate who is too close to an identity comes back in a later round, with the embeddings of their nearest
identities, to be steered away from them. No message grows with the number of people.
"""

import itertools
import re
from collections import Counter, deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import replace
from typing import Any

from synmorph.arrays import Floats
from synmorph.datasets.shard import Shard
from synmorph.errors import SynmorphError
from synmorph.identities.attempts import Attempt, Outcome, render_candidates
from synmorph.identities.base import BaseSampler, Candidate
from synmorph.identities.giving_up import Prospects
from synmorph.identities.journal import Journal
from synmorph.identities.registry import ADMITTED, Applicant, RegistryClient
from synmorph.identities.schedule import Schedule, task_size
from synmorph.identities.separation import KnownFaces
from synmorph.io.folder import CONCURRENT_REQUESTS
from synmorph.runtime.executor import Executor, Resource
from synmorph.runtime.progress import progress
from synmorph.runtime.seeds import derive_seed
from synmorph.version import VERSION

IMAGES = "images/base"


def choose_identities(
    executor: Executor,
    sampler: BaseSampler,
    bases: Shard,
    quotas: Counter[str],
    first_numbers: Counter[str],
    min_distance: float,
    known_before: Sequence[Floats],
    before_admitting: Callable[[], None],
) -> None:
    """Fill the shard `bases` with the quota of each gender, going on from the journal if there is one.

    Candidates are numbered from `first_numbers`, and keep their distance from the embeddings in `known_before`.
    """
    key = derive_seed(VERSION, repr([sorted(quotas.items()), sorted(first_numbers.items()), len(known_before)]))
    with ExitStack() as stack:
        journal = stack.enter_context(Journal(bases.folder, f"{key:x}"))
        deleter = stack.enter_context(ThreadPoolExecutor(1 if bases.folder.is_local else CONCURRENT_REQUESTS))
        cohort = _Cohort(executor, sampler, bases, quotas, first_numbers, min_distance, known_before)
        prospects = Prospects(sampler, min_distance, not first_numbers.total())
        for outcomes in journal.replay():
            cohort.record(outcomes)
            prospects.check(outcomes, bases.rejections)

        with progress("Identities", quotas.total(), len(bases.rows)) as advance:
            cohort.queue_rounds()
            before_admitting()
            while len(bases.rows) < quotas.total():
                outcomes, before = cohort.judge_next_round(), len(bases.rows)
                for path in cohort.record(outcomes):
                    deleter.submit(bases.folder.delete, path)  # if this fails, the last step tries again
                journal.append(outcomes, len(bases.rows))
                advance(len(bases.rows) - before)
                try:
                    prospects.check(outcomes, bases.rejections)
                except SynmorphError:
                    cohort.finish_started_tasks()
                    raise
                cohort.queue_rounds()
            cohort.finish_started_tasks()
    _delete_stray_images(bases, first_numbers)


class _Cohort:
    """The people who have been admitted so far, and the rounds that are under way."""

    def __init__(
        self,
        executor: Executor,
        sampler: BaseSampler,
        bases: Shard,
        quotas: Counter[str],
        first_numbers: Counter[str],
        min_distance: float,
        known_before: Sequence[Floats],
    ) -> None:
        self._executor, self._sampler, self._bases, self._min_distance = executor, sampler, bases, min_distance
        self._registry = RegistryClient(executor, min_distance, known_before, quotas.total())
        self._schedule = Schedule(quotas, first_numbers, len(known_before), bool(sampler.settings.steering))
        self._queued = deque[Iterator[tuple[int, list[Outcome]]]]()
        self._stopping = False

    def queue_rounds(self) -> None:
        """Give the workers every planned round that they do not have yet."""
        for attempts in itertools.islice(self._schedule.rounds, len(self._queued), None):
            self._queued.append(self._executor.map(render_candidates, self._tasks(attempts), Resource.GPU_SHARE))

    def judge_next_round(self) -> list[Outcome]:
        """Wait for the first round that is under way, and return its outcomes with the registry's verdicts."""
        made = {outcome.candidate: outcome for _, outcomes in self._queued.popleft() for outcome in outcomes}
        # Whether an attempt that is no longer needed ran at all depends on timing, so it must count for nothing.
        outcomes = [made[attempt.candidate] for attempt in self._schedule.rounds[0] if self._is_needed(attempt)]
        passed, max_moves = [outcome for outcome in outcomes if outcome.row], self._sampler.settings.steering
        applicants = [Applicant(one.embedding, one.candidate.gender, one.moves < max_moves) for one in passed]
        for outcome, decision in zip(passed, self._registry.admit(applicants, self._schedule.needed), strict=True):
            outcome.verdict, outcome.neighbours = decision
        return outcomes

    def record(self, outcomes: Sequence[Outcome]) -> list[str]:
        """Take in the first round's judged outcomes, and return the paths of the images that are now rejected."""
        earlier = {attempt.candidate: attempt.earlier for attempt in self._schedule.rounds[0]}
        admitted, rejected = [], []
        for outcome in outcomes:
            self._bases.rejections.update(outcome.rejections)
            if outcome.row and outcome.verdict == ADMITTED:
                # The copies let go of the message that brought the arrays.
                self._bases.include(outcome.row, {table: vector.copy() for table, vector in outcome.vectors.items()})
                admitted.append(outcome.embedding)
            elif outcome.neighbours is None:
                if outcome.verdict:
                    self._bases.rejections[f"base: {outcome.verdict}"] += 1
                written = outcome if outcome.row else earlier[outcome.candidate]
                rejected += [written.row.path] if written and written.row else []
        self._registry.add(admitted)
        self._schedule.advance(outcomes)
        return rejected

    def finish_started_tasks(self) -> None:
        """Start no more tasks, and wait for the others, so that none writes an image after the clearing up."""
        self._stopping = True
        while self._queued:
            list(self._queued.popleft())

    def _is_needed(self, attempt: Attempt) -> bool:
        return not self._stopping and self._schedule.needed[attempt.candidate.gender] > 0

    def _tasks(self, attempts: Sequence[Attempt]) -> Iterator[tuple[Any, ...]]:
        """Make each task only when a worker is about to take it, and leave out what is no longer needed by then."""
        size = task_size(self._schedule.window)
        needed, empty = filter(self._is_needed, attempts), self._bases.sibling(self._bases.name)
        while batch := [self._with_neighbours(attempt) for attempt in itertools.islice(needed, size)]:
            yield self._sampler, empty, batch

    def _with_neighbours(self, attempt: Attempt) -> Attempt:
        if not attempt.earlier or attempt.earlier.neighbours is None:
            return attempt
        known = KnownFaces(self._registry.embeddings_at(attempt.earlier.neighbours), self._min_distance)
        return Attempt(attempt.candidate, replace(attempt.earlier, neighbours=None), known)


def _delete_stray_images(bases: Shard, first_numbers: Counter[str]) -> None:
    """Delete every image of this cohort's candidates that was not admitted, whichever run wrote it."""
    folder, kept, stray = bases.folder, {row.path for row in bases.rows}, []
    for path in (f"{IMAGES}/{name}" for name in folder.list(IMAGES, recursive=True)):
        if path not in kept and (identity := re.fullmatch(r"(.*-[fm]\d+)-base\.png", path)):
            gender, number = Candidate.of(identity[1])
            stray += [path] if number >= first_numbers[gender] else []
    list(folder.concurrently(folder.delete, stray))
