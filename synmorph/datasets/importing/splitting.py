"""Place imported people in splits, so that a person, their photos and their morphs all lie in one."""

from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from synmorph.datasets.importing.sources import Source
from synmorph.datasets.importing.stored import StoredPhotos, stratum
from synmorph.datasets.splits import assign_splits, split_sizes
from synmorph.errors import SynmorphError
from synmorph.runtime.progress import say
from synmorph.runtime.seeds import derive_seed

DEV, TEST = 0.15, 0.25
"""The default shares of people."""

Partners = Mapping[str, set[str]]
"""For each person who is in a morph, the people whom they are morphed with."""


@dataclass(frozen=True)
class Shares:
    """The shares of people that the user asked for. None stands for the default."""

    dev: float | None
    test: float | None
    seed: int

    def __post_init__(self) -> None:
        if not all(0 <= share <= 1 for share in (self.dev or 0, self.test or 0, (self.dev or 0) + (self.test or 0))):
            raise SynmorphError("--dev and --test are shares from 0 to 1, and must not add up to more than 1.")

    def with_defaults(self, has_morphs: bool) -> tuple[float, float]:
        if self.dev is None and self.test is None and has_morphs:
            return 0, 1  # morphs tie people together, so such a set is one test set unless the user splits it
        test = min(TEST, 1 - (self.dev or 0)) if self.test is None else self.test
        return min(DEV, 1 - test) if self.dev is None else self.dev, test


def place_in_splits(
    sources: Sequence[Source], given: Mapping[str, str], shares: Shares, stored: StoredPhotos, prefix: str
) -> None:
    """Set each source's split. A morph whose parents end in two splits gets None. `given` is from a table of people."""
    groups = _groups(sources)
    stated = _stated_splits(groups, given)
    free = {person for people in groups.values() for person in people} - stated.keys()
    dev, test = shares.with_defaults(any(source.method for source in sources))
    if not free:  # everybody has a split, so one that is asked for and is not there comes out of train
        asked = {"dev": shares.dev or 0, "test": shares.test or 0}
        dev, test = (0 if split in stated.values() else share for split, share in asked.items())
        free = {person for person, split in stated.items() if split == "train" and dev + test}
        for split, share in (("dev", dev), ("test", test)):
            if asked[split] and not (share and free):
                say(f"No {split} split is drawn, since the folders or tables already give everybody's split.")

    published, unpublished = (stored.splits(groups, prefix, published) for published in (True, False))
    for person, split in (published | unpublished).items():
        if stated.get(person, split) != split and not (person in free and {"dev": dev, "test": test}.get(split)):
            raise SynmorphError(
                f"{_shown(person)} is now given the split {stated[person]}, but lies in {split} in the dataset, and a "
                "person's split never changes. Correct that, or import into a new folder."
            )
    splits = {person: split for person, split in stated.items() if person not in free} | published
    # An interrupted import's rows do not count here, so that it draws the same splits when it resumes.
    splits |= _draw(free - splits.keys(), splits, groups, stored.counts(), dev, test, shares.seed) | unpublished
    for source, people in groups.items():
        homes = {splits[person] for person in people}
        source.split = homes.pop() if len(homes) == 1 else None


def _groups(sources: Sequence[Source]) -> dict[Source, list[str]]:
    """Give the people who must share each photo's split. Where nobody is named, the file stands for its person."""

    def people(source: Source) -> list[str]:
        return source.people or [f"\0{source.name.removesuffix(f' (page {source.page})')}"]

    by_file = {source.file: source for source in sources}
    groups = {}
    for source in sources:
        parents = [
            name for file in (source.parent_a, source.parent_b) if file in by_file for name in people(by_file[file])
        ]
        groups[source] = list(dict.fromkeys([*source.people, *parents])) or people(source)
    return groups


def _shown(person: str) -> str:
    return f"The photo {person[1:]}" if person.startswith("\0") else f"The identity {person}"


def _stated_splits(groups: Mapping[Source, list[str]], given: Mapping[str, str]) -> dict[str, str]:
    everybody = {person for people in groups.values() for person in people}
    splits = {person: split for person, split in given.items() if person in everybody}
    for source, people in groups.items():
        for person in people if source.split else ():
            if splits.setdefault(person, str(source.split)) != source.split:
                raise SynmorphError(
                    f"{_shown(person)} lies in two splits, {splits[person]} and {source.split} ({source.file}). "
                    "A person, and every morph of them, must stay in one."
                )
    return splits


def _draw(
    free: set[str],
    placed: Mapping[str, str],
    groups: Mapping[Source, list[str]],
    counts: Mapping[str | None, Counter[str]],
    dev: float,
    test: float,
    seed: int,
) -> dict[str, str]:
    """Place the `free` people. `counts` says how many people of each stratum the dataset has in each split."""
    partners = defaultdict[str, set[str]](set)
    for people in groups.values():
        for person in people if len(people) > 1 else ():
            partners[person] |= set(people) - {person}
    joined: dict[str, str] = {}  # those who are morphed with somebody who is placed
    for person, via in _spread(sorted(placed.keys() & partners.keys()), partners, free):
        joined[person] = joined.get(via) or placed[via]
    if 1 in (dev, test):
        return dict.fromkeys(free, "dev" if dev == 1 else "test") | joined

    drawn = joined | _draw_linked((free & partners.keys()) - joined.keys(), partners, dev, test, seed)
    strata = defaultdict[str | None, list[str]](list)
    for source, people in sorted(groups.items(), key=lambda group: not group[0].gender):
        for person in people:
            if person in free and person not in drawn:
                strata[stratum(source.gender, bool(source.method) and not source.people)].append(person)
                drawn[person] = "train"
    drawable = {"train": True, "dev": dev, "test": test}
    for key, people in strata.items():
        have = {split: count for split, count in counts.get(key, Counter()).items() if drawable.get(split)}
        drawn |= assign_splits(people, dev, test, seed, have)
    return drawn


def _draw_linked(people: set[str], partners: Partners, dev: float, test: float, seed: int) -> dict[str, str]:
    """Place people who are morphed with each other. Groups stay whole where they fit, so that few morphs are lost."""
    sizes = split_sizes(len(people), dev, test)
    order = sorted(people, key=lambda person: derive_seed(seed, "split", person))
    splits: dict[str, str] = {}
    for split in ("test", "dev"):
        groups, unseen, room = [], people - splits.keys(), sizes[split]
        for person in order:
            if person in unseen:
                groups.append([person, *(other for other, _ in _spread([person], partners, unseen))])
                unseen.difference_update(groups[-1])
        too_large = []
        for group in groups:
            if len(group) <= room:
                splits |= dict.fromkeys(group, split)
                room -= len(group)
            else:
                too_large.append(group)
        if too_large and room >= max(2, sizes[split] / 4):  # the start of a group is linked within itself
            splits |= dict.fromkeys(too_large[0][:room], split)
    return dict.fromkeys(people, "train") | splits


def _spread(starts: Iterable[str], partners: Partners, among: set[str]) -> list[tuple[str, str]]:
    """Walk from partner to partner, nearest first. Give each person reached `among` those, and through whom."""
    queue, reached = deque(starts), []
    seen = set(queue)
    while queue:
        via = queue.popleft()
        for person in sorted((partners[via] & among) - seen):
            seen.add(person)
            queue.append(person)
            reached.append((person, via))
    return reached
