import itertools

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from synmorph.datasets.manifest import ManifestRow
from synmorph.datasets.splits import assign_splits, split_sizes
from synmorph.identities.pairs import nearest_pairs, pair_count, pair_up
from synmorph.identities.settings import Pairs
from synmorph.identities.subject import Subject
from synmorph.recognition.protocol import distance

quick = settings(derandomize=True, deadline=None, max_examples=60)


@quick
@given(st.integers(1, 40), st.none() | st.integers(1, 12), st.integers(0, 99))
def test_pairs_are_distinct_and_as_many_as_planned(subjects, per_subject, seed):
    pairs = nearest_pairs(np.random.default_rng(seed).standard_normal((subjects, 3)), per_subject)
    assert len({frozenset(pair) for pair in pairs if pair[0] != pair[1]}) == len(pairs)
    assert len(pairs) == pair_count(subjects, per_subject)


def test_a_subject_whose_nearest_is_taken_goes_down_its_ranking():
    angles = np.radians([0, 10, 30, 100])
    assert nearest_pairs(np.column_stack([np.cos(angles), np.sin(angles)]), 1) == [(0, 1), (1, 2), (2, 0), (3, 2)]


def test_most_similar_takes_the_nearest_pairs_of_all_groups():
    embeddings = np.random.default_rng(0).standard_normal((20, 8))
    rows = [
        ManifestRow(id=f"{n:02d}", kind="base", identity=str(n), split="test", gender="fm"[n % 2], source="")
        for n in range(20)
    ]
    subjects = [Subject(row, None, embedding) for row, embedding in zip(rows, embeddings, strict=True)]
    allowed = [(a, b) for a, b in itertools.combinations(subjects, 2) if a.row.gender == b.row.gender]
    expected = sorted(distance(a.embedding, b.embedding) for a, b in allowed)[:7]
    pairs = pair_up(subjects, Pairs(most_similar=7), 0)
    assert [distance(a.embedding, b.embedding) for a, b in pairs] == expected


@quick
@given(st.integers(0, 300), st.floats(0, 0.5), st.floats(0, 0.5))
def test_splits_hold_everyone_and_nobody_alone_in_dev_or_test(count, dev, test):
    sizes, people = split_sizes(count, dev, test), [str(number) for number in range(count)]
    assert sum(sizes.values()) == count and min(sizes.values()) >= 0 and 1 not in (sizes["dev"], sizes["test"])
    assert assign_splits(people, dev, test, 0) == assign_splits(people[::-1], dev, test, 0)


def by_full_rankings(embeddings, wanted, settled):
    rankings, pairs = np.argsort(distance(embeddings[:, None], embeddings), axis=1)[:, 1:].tolist(), []
    turns = itertools.cycle(range(settled, len(embeddings)))
    while len(pairs) < wanted:
        subject = next(turns)
        free = (p for p in rankings[subject] if (subject, p) not in pairs and (p, subject) not in pairs)
        pairs += [(subject, partner) for partner in itertools.islice(free, 1)]
    return pairs


@quick
@given(st.integers(21, 60), st.integers(1, 4), st.integers(0, 20), st.sampled_from([3, 64]), st.integers(0, 99))
def test_the_search_gives_the_pairs_that_full_rankings_do(subjects, per_subject, settled, dimensions, seed):
    embeddings = np.random.default_rng(seed).standard_normal((subjects, dimensions)) + 1
    embeddings[-1] = 1  # in many dimensions this one is everybody's nearest, and so uses up its short list
    wanted = (subjects - settled) * per_subject
    assert nearest_pairs(embeddings, per_subject, settled) == by_full_rankings(embeddings, wanted, settled)
