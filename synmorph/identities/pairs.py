"""Who is morphed with whom (SynMorph 3.3): look-alikes of one gender and one split."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from synmorph.arrays import Floats
from synmorph.config.build import Config
from synmorph.datasets.manifest import SPLITS
from synmorph.errors import SynmorphError
from synmorph.identities.subject import Subject
from synmorph.recognition.protocol import distance, distance_matrix
from synmorph.runtime.progress import say
from synmorph.runtime.seeds import derive_seed

Pair = tuple[Subject, Subject]
BLOCK = 1024  # rows of the distance matrix held at once


def pair_count(subjects: int, per_subject: int | None) -> int:
    every = math.comb(subjects, 2)
    return every if per_subject is None else min(every, subjects * per_subject)


def method_cap(config: Config, method: str, identities: int, pairs: int) -> int:
    """How many of the dataset's pairs a method morphs."""
    cap = config.morphs.caps.get(method)
    return pairs if cap is None else min(pairs, math.ceil(cap * identities))


def nearest_pairs(embeddings: Floats, per_subject: int | None) -> list[tuple[int, int]]:
    """Subjects take turns to claim their nearest partner that they are not yet paired with."""
    wanted = pair_count(len(embeddings), per_subject)
    # Deep enough nearly always; a look-alike of many can use up its whole list.
    depth = 4 * per_subject if per_subject else len(embeddings)
    while len(pairs := _claim(_rankings(embeddings, depth), wanted)) < wanted:
        depth *= 2
    return pairs


def pair_up(subjects: Sequence[Subject], config: Config) -> list[Pair]:
    """In an order such that any first few are spread evenly over the genders and splits."""
    settings = config.pairs
    if settings.listed:
        return _listed(subjects, settings.listed)
    groups: dict[tuple[int, str], list[Subject]] = defaultdict(list)
    for subject in sorted(subjects, key=lambda subject: subject.row.id):
        groups[SPLITS.index(subject.row.split), str(subject.row.gender)].append(subject)
    ranked = []
    for (split, _), group in sorted(groups.items()):
        embeddings = np.stack([subject.embedding for subject in group])
        pairs = nearest_pairs(embeddings, settings.most_similar or getattr(settings, SPLITS[split]))
        for turn, (first, second) in enumerate(pairs):
            a, b = group[first], group[second]
            rank = float(distance(a.embedding, b.embedding)) if settings.most_similar else turn / len(pairs)
            # The first parent gives the background, so neither the claimant nor a low id should always be first.
            ranked.append((rank, (b, a) if derive_seed(config.seed, "order", a.row.id, b.row.id) % 2 else (a, b)))
    return [pair for _, pair in sorted(ranked, key=lambda entry: entry[0])][: settings.most_similar]


def draw_parents(pair: Pair, stand_ins: Mapping[str, Sequence[Subject]], seed: int) -> Pair:
    """For each of the two, one of the images that may stand in for it."""
    key = (seed, "parents", pair[0].row.id, pair[1].row.id)
    choices = (stand_ins.get(subject.row.id, [subject]) for subject in pair)
    a, b = (images[derive_seed(*key, side) % len(images)] for side, images in enumerate(choices))
    return a, b


def _listed(subjects: Sequence[Subject], names: Sequence[tuple[str, str]]) -> list[Pair]:
    by_name = {subject.row.identity: subject for subject in subjects}
    pairs = []
    for pair in dict.fromkeys(names):
        if absent := [name for name in pair if name not in by_name]:
            say(f"{' and '.join(pair)} are not morphed: there is no usable enrolment image of {absent[0]}.")
        else:
            pairs.append((by_name[pair[0]], by_name[pair[1]]))
    if crossing := [(a.row, b.row) for a, b in pairs if a.row.split != b.row.split]:
        a, b = crossing[0]
        raise SynmorphError(f"{a.identity} ({a.split}) and {b.identity} ({b.split}) cannot be morphed across splits.")
    return pairs


def _rankings(embeddings: Floats, depth: int) -> list[list[int]]:
    """Each subject's nearest others, nearest first."""
    depth = min(depth, len(embeddings) - 1)
    vectors, rankings = embeddings.astype(np.float64), []
    for start in range(0, len(vectors), BLOCK):
        distances = distance_matrix(vectors[start : start + BLOCK], vectors)
        np.fill_diagonal(distances[:, start:], np.inf)
        near = np.sort(np.argpartition(distances, depth, axis=1)[:, :depth], axis=1)
        order = np.argsort(np.take_along_axis(distances, near, axis=1), axis=1, kind="stable")
        rankings += np.take_along_axis(near, order, axis=1).tolist()
    return rankings


def _claim(rankings: list[list[int]], wanted: int) -> list[tuple[int, int]]:
    """Fewer than `wanted` if a ranking that was cut short runs out."""
    complete = len(rankings[0]) == len(rankings) - 1
    choices = [iter(ranking) for ranking in rankings]
    pairs: dict[tuple[int, int], None] = {}
    while len(pairs) < wanted:
        for subject, partners in enumerate(choices):
            free = (p for p in partners if (subject, p) not in pairs and (p, subject) not in pairs)
            if (partner := next(free, None)) is not None and len(pairs) < wanted:
                pairs[subject, partner] = None
            elif partner is None and not complete:
                return list(pairs)
    return list(pairs)
