"""Choose who is morphed with whom. Partners look alike, and share a gender and a split (SynMorph 3.3)."""

import itertools
import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from synmorph.arrays import Floats
from synmorph.datasets.manifest import SPLITS
from synmorph.errors import SynmorphError
from synmorph.identities.settings import Pairs
from synmorph.identities.subject import Subject
from synmorph.recognition.protocol import distance, unit
from synmorph.runtime.progress import say
from synmorph.runtime.seeds import derive_seed

Pair = tuple[Subject, Subject]
BLOCK = 4096  # subjects who are searched for at once
SPARE = 4  # further neighbours to fetch: the subject, and any that float32 puts in the wrong order


def pair_count(subjects: int, per_subject: int | None) -> int:
    every = math.comb(subjects, 2)
    return every if per_subject is None else min(every, subjects * per_subject)


def capped(cap: float | None, identities: int, pairs: int) -> int:
    """Return how many of a cohort's pairs a method morphs, given its entry in `morphs.caps`."""
    return pairs if cap is None else min(pairs, math.ceil(cap * identities))


def nearest_pairs(embeddings: Floats, per_subject: int | None, settled: int = 0) -> list[tuple[int, int]]:
    """Let subjects take turns to claim their nearest partner that they are not yet paired with.

    The first `settled` subjects were paired before. They claim nobody, but can be claimed.
    """
    every = math.comb(len(embeddings), 2) - math.comb(settled, 2)
    wanted = every if per_subject is None else min(every, (len(embeddings) - settled) * per_subject)
    rankings = _rankings(embeddings, 4 * per_subject if per_subject else len(embeddings), settled)
    pairs: dict[tuple[int, int], None] = {}
    while len(pairs) < wanted:
        for subject, partners in enumerate(rankings, settled):
            free = (p for p in partners if (subject, p) not in pairs and (p, subject) not in pairs)
            if len(pairs) < wanted and (partner := next(free, None)) is not None:
                pairs[subject, partner] = None
    return list(pairs)


def pair_up(cohort: Sequence[Subject], settings: Pairs, seed: int, earlier: Sequence[Subject] = ()) -> list[Pair]:
    """Find partners for a cohort, among itself and the `earlier` people.

    The pairs come in an order such that any first few are spread evenly over the genders and splits.
    """
    if settings.listed:
        return _listed(cohort, earlier, settings.listed)
    if settings.most_similar and earlier:  # the first cohort took them all
        return []
    ranked, before = [], _grouped(earlier)
    for (split, gender), new in sorted(_grouped(cohort).items()):
        group = [*before[split, gender], *new]
        embeddings = np.stack([subject.embedding for subject in group])
        per_subject = settings.most_similar or getattr(settings, SPLITS[split])
        pairs = nearest_pairs(embeddings, per_subject, len(group) - len(new))
        for turn, (first, second) in enumerate(pairs):
            a, b = group[first], group[second]
            rank = float(distance(a.embedding, b.embedding)) if settings.most_similar else turn / len(pairs)
            # The first parent gives the background, so neither the claimant nor a low id should always be first.
            ranked.append((rank, (b, a) if derive_seed(seed, "order", a.row.id, b.row.id) % 2 else (a, b)))
    return [pair for _, pair in sorted(ranked, key=lambda entry: entry[0])][: settings.most_similar]


def draw_parents(pair: Pair, others: Mapping[str | None, Sequence[str]], seed: int) -> tuple[str, str]:
    """Choose the image of each person that is morphed: their own, or one of the `others` listed for their identity."""
    key = (seed, "parents", pair[0].row.id, pair[1].row.id)
    choices = ([subject.row.id, *others.get(subject.row.identity, ())] for subject in pair)
    a, b = (images[derive_seed(*key, side) % len(images)] for side, images in enumerate(choices))
    return a, b


def _grouped(subjects: Sequence[Subject]) -> dict[tuple[int, str], list[Subject]]:
    groups: dict[tuple[int, str], list[Subject]] = defaultdict(list)
    for subject in sorted(subjects, key=lambda subject: subject.row.id):
        groups[SPLITS.index(subject.row.split), str(subject.row.gender)].append(subject)
    return groups


def _listed(cohort: Sequence[Subject], earlier: Sequence[Subject], names: Sequence[tuple[str, str]]) -> list[Pair]:
    by_name = {subject.row.identity: subject for subject in (*earlier, *cohort)}
    new = {subject.row.identity for subject in cohort}
    pairs = []
    for pair in dict.fromkeys(names):
        if earlier and new.isdisjoint(pair):
            continue
        if absent := [name for name in pair if name not in by_name]:
            say(f"{' and '.join(pair)} are not morphed: there is no usable enrolment image of {absent[0]}.")
        else:
            pairs.append((by_name[pair[0]], by_name[pair[1]]))
    if crossing := [(a.row, b.row) for a, b in pairs if a.row.split != b.row.split]:
        a, b = crossing[0]
        raise SynmorphError(f"{a.identity} ({a.split}) and {b.identity} ({b.split}) cannot be morphed across splits.")
    return pairs


def _rankings(embeddings: Floats, depth: int, settled: int) -> list[Iterator[int]]:
    """Return, for each subject who claims, an iterator over all the others with the nearest first.

    Only the first `depth` are found at once. That is nearly always enough, unless a subject looks like many others.
    """
    vectors = unit(embeddings.astype(np.float64))

    def everyone(subject: int) -> Iterator[int]:
        order = np.argsort(1 - vectors @ vectors[subject], kind="stable")
        yield from map(int, order[order != subject])

    claimants = range(settled, len(vectors))
    if depth + SPARE >= len(vectors):
        return [everyone(subject) for subject in claimants]
    return [
        itertools.chain(nearest, everyone(subject))  # the partners that come again are already taken by then
        for subject, nearest in zip(claimants, _nearest(vectors, depth, settled), strict=True)
    ]


def _nearest(vectors: Floats, depth: int, settled: int) -> Iterator[list[int]]:
    """FAISS finds each claimant's nearest others, and they are put in order in float64, which rounding cannot sway."""
    from synmorph.identities.registry import exact_index  # planning a build imports this module, and needs no FAISS

    index = exact_index(vectors.shape[1])
    index.add(vectors.astype(np.float32))
    for start in range(settled, len(vectors), BLOCK):
        block = vectors[start : start + BLOCK]
        near = np.sort(index.search(block.astype(np.float32), depth + SPARE)[1], axis=1)
        distances = 1 - np.array([vectors[places] @ own for places, own in zip(near, block, strict=True)])
        distances[near == np.arange(start, start + len(block))[:, None]] = np.inf
        yield from np.take_along_axis(near, np.argsort(distances, axis=1, kind="stable")[:, :depth], axis=1).tolist()
