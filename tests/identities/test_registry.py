import tempfile

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from synmorph.identities.registry import ADMITTED, NOT_NEEDED, SLACK, TOO_CLOSE, IdentityRegistry
from synmorph.io.folder import Folder
from synmorph.recognition.protocol import distance


def one_by_one(embeddings, groups, min_distance, quotas):
    kept, verdicts, room = [], [], dict(quotas)
    for embedding, group in zip(embeddings, groups, strict=True):
        if any(distance(embedding, other) < min_distance + SLACK for other in kept):
            verdicts.append(TOO_CLOSE)
        elif room[group]:
            verdicts.append(ADMITTED)
            kept.append(embedding)
            room[group] -= 1
        else:
            verdicts.append(NOT_NEEDED)
    return verdicts


@settings(derandomize=True, deadline=None, max_examples=30)
@given(st.integers(0, 999), st.floats(0.05, 0.9), st.lists(st.integers(0, 40), max_size=4), st.booleans())
def test_any_rounds_and_restarts_give_the_plain_loops_verdicts(seed, min_distance, cuts, restart):
    rng, quotas = np.random.default_rng(seed), {"female": 9, "male": 3}
    embeddings, groups = rng.standard_normal((40, 6)), rng.choice(list(quotas), 40)
    verdicts = []
    with tempfile.TemporaryDirectory() as scratch:
        registry = IdentityRegistry(Folder(scratch), "journal", min_distance, quotas)
        for number, rows in enumerate(np.split(np.arange(40), sorted(cuts))):
            verdicts += (first := registry.admit(number, embeddings[rows], groups[rows].tolist()))
            if restart:
                registry = IdentityRegistry(Folder(scratch), "journal", min_distance, quotas)
            assert registry.admit(number, embeddings[rows], groups[rows].tolist()) == first, "a call may be retried"
    assert verdicts == one_by_one(embeddings, groups, min_distance, quotas)
