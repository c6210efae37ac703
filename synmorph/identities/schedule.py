"""Decide which attempts make up each round of candidates.

Several rounds are under way at once, and they are judged in order. New rounds are planned only when one has been
judged, and from the verdicts alone. So neither the number of workers nor their speed can change a dataset.
"""

import math
from collections import Counter, deque
from collections.abc import Iterable, Mapping

from synmorph.identities.attempts import Attempt, Outcome
from synmorph.identities.base import Candidate
from synmorph.identities.registry import ADMITTED

SMALLEST_WINDOW, LARGEST_WINDOW = 16, 16384
PEOPLE_FOR_EACH_ATTEMPT = 12
"""A steered candidate cannot avoid those who are admitted while it is under way, so few are at once."""
STARTING_WINDOW = 256
"""Steering starts with a window no larger than this, and the window then grows with the set."""
ROUNDS_IN_A_WINDOW = 16
SMALLEST_ROUND, LARGEST_ROUND = 4, 512
TASKS_IN_A_WINDOW, LARGEST_TASK = 512, 8
RECENT = 256
"""The share of candidates who are admitted is estimated from this many."""
MAX_CANDIDATES_FOR_A_PLACE = 32


def window(people: int, held: int, steering: bool) -> int:
    """Return how many attempts may be under way at once, when a set of `people` has `held` of them so far."""
    size = min(people // PEOPLE_FOR_EACH_ATTEMPT, max(STARTING_WINDOW, held // 4)) if steering else people
    return min(max(size, SMALLEST_WINDOW), LARGEST_WINDOW)


def task_size(window: int) -> int:
    """Return how many attempts a task holds. In a large window there are several, so that the driver sends fewer."""
    return min(max(window // TASKS_IN_A_WINDOW, 1), LARGEST_TASK)


def usable_workers(people: int, steering: bool) -> int:
    """Estimate how many workers the rounds keep busy. A round waits for its slowest attempt, so not all are running."""
    halfway = window(people, people // 2, steering)
    return halfway // task_size(halfway) // 2


class Schedule:
    def __init__(self, quotas: Mapping[str, int], first_numbers: Mapping[str, int], known: int, steering: bool) -> None:
        """The set starts with `known` people, and is to gain the quota of each gender."""
        self.needed = Counter(quotas)
        self.rounds = deque[list[Attempt]]()
        """The rounds that have been planned and not yet judged."""
        self._people, self._steering = known + self.needed.total(), steering
        self._next_numbers, self._undecided = Counter(first_numbers), Counter[str]()
        self._to_steer, self._recently_admitted = deque[Outcome](), deque([True] * SMALLEST_ROUND, RECENT)
        self._planned = 0
        self._plan()

    @property
    def window(self) -> int:
        return window(self._people, self._people - self.needed.total(), self._steering)

    def advance(self, outcomes: Iterable[Outcome]) -> None:
        """Close the first round with its judged outcomes, and plan as many more as there is room for."""
        self.rounds.popleft()
        for outcome in outcomes:
            if outcome.neighbours is not None:
                self._to_steer.append(outcome)
                continue
            self._recently_admitted.append(admitted := outcome.verdict == ADMITTED)
            self._undecided[outcome.candidate.gender] -= 1
            self.needed[outcome.candidate.gender] -= admitted
        self._plan()

    def _plan(self) -> None:
        recent, free = self._recently_admitted, self.window - sum(map(len, self.rounds))
        for_a_place = min(len(recent) / max(sum(recent), 1), MAX_CANDIDATES_FOR_A_PLACE)
        wanted = {gender: math.ceil(places * for_a_place) for gender, places in self.needed.items() if places}
        while wanted and (size := self._round_size()) <= free:
            attempts = [attempt for _ in range(size) if (attempt := self._next_attempt(wanted))]
            if not attempts:
                return
            self.rounds.append(attempts)
            self._planned += 1
            free -= len(attempts)

    def _round_size(self) -> int:
        """The first rounds are small, so that hopeless settings show early."""
        largest = min(max(self.window // ROUNDS_IN_A_WINDOW, SMALLEST_ROUND), LARGEST_ROUND)
        return min(SMALLEST_ROUND << min(self._planned // 4, 16), largest)

    def _next_attempt(self, wanted: Mapping[str, int]) -> Attempt | None:
        """Candidates who wait to be steered come first. New ones follow while fewer than `wanted` are undecided."""
        while self._to_steer:
            if (earlier := self._to_steer.popleft()).candidate.gender in wanted:
                return Attempt(earlier.candidate, earlier)
        gender = min(wanted, key=lambda gender: self._undecided[gender] / wanted[gender])
        if self._undecided[gender] >= wanted[gender]:
            return None
        self._undecided[gender] += 1
        self._next_numbers[gender] += 1
        return Attempt(Candidate(gender, self._next_numbers[gender] - 1))
