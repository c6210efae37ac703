"""Who is morphed with whom (SynMorph 3.3): look-alikes of one gender and one split."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from synmorph.arrays import Floats
from synmorph.datasets.manifest import SPLITS
from synmorph.errors import SynmorphError
from synmorph.identities.settings import Pairs
from synmorph.identities.subject import Subject
from synmorph.recognition.protocol import distance, distance_matrix
from synmorph.runtime.progress import say
from synmorph.runtime.seeds import derive_seed

Pair = tuple[Subject, Subject]
BLOCK = 1024  # rows of the distance matrix held at once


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
    # This is nearly always deep enough, but a look-alike of many can use up its whole list.
    depth = 4 * per_subject if per_subject else len(embeddings)
    while len(pairs := _claim(_rankings(embeddings, depth, settled), wanted, settled)) < wanted:
        depth *= 2
    return pairs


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


def _rankings(embeddings: Floats, depth: int, settled: int) -> list[list[int]]:
    """Return the nearest others of each subject who claims, nearest first."""
    depth = min(depth, len(embeddings) - 1)
    vectors, rankings = embeddings.astype(np.float64), []
    for start in range(settled, len(vectors), BLOCK):
        distances = distance_matrix(vectors[start : start + BLOCK], vectors)
        np.fill_diagonal(distances[:, start:], np.inf)
        near = np.sort(np.argpartition(distances, depth, axis=1)[:, :depth], axis=1)
        order = np.argsort(np.take_along_axis(distances, near, axis=1), axis=1, kind="stable")
        rankings += np.take_along_axis(near, order, axis=1).tolist()
    return rankings


def _claim(rankings: list[list[int]], wanted: int, settled: int) -> list[tuple[int, int]]:
    """Return the pairs, which are fewer than `wanted` if a ranking that was cut short runs out."""
    complete = len(rankings[0]) == settled + len(rankings) - 1
    choices = [iter(ranking) for ranking in rankings]
    pairs: dict[tuple[int, int], None] = {}
    while len(pairs) < wanted:
        for subject, partners in enumerate(choices, settled):
            free = (p for p in partners if (subject, p) not in pairs and (p, subject) not in pairs)
            if (partner := next(free, None)) is not None and len(pairs) < wanted:
                pairs[subject, partner] = None
            elif partner is None and not complete:
                return list(pairs)
    return list(pairs)
