import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from synmorph.identities import registry
from synmorph.identities.registry import (
    ADMITTED,
    NOT_NEEDED,
    SLACK,
    TOO_CLOSE,
    Applicant,
    IdentityRegistry,
    RegistryClient,
)
from synmorph.recognition.protocol import distance, unit
from tests.in_process import InProcess


def one_by_one(known, applicants, min_distance, quotas):
    kept, verdicts, room = list(known), [], dict(quotas)
    for embedding, gender, _ in applicants:
        if any(distance(embedding, other) < min_distance + SLACK for other in kept):
            verdicts.append(TOO_CLOSE)
        elif room[gender]:
            verdicts.append(ADMITTED)
            kept.append(embedding)
            room[gender] -= 1
        else:
            verdicts.append(NOT_NEEDED)
    return verdicts


class Unreliable:
    """A registry whose process is replaced before some calls, and that gets some calls twice."""

    def __init__(self, rng):
        self.rng, self.longest_page = rng, 0

    def actor(self, kind, *arguments):
        self.start = lambda: kind(*arguments)
        self.registry = self.start()
        return self

    def admit(self, *arguments):
        return self.call("admit", arguments)

    def extend(self, start, embeddings):
        self.longest_page = max(self.longest_page, len(embeddings))
        return self.call("extend", (start, embeddings))

    def call(self, method, arguments):
        if self.rng.random() < 0.2:
            self.registry = self.start()
        return [getattr(self.registry, method)(*arguments) for _ in range(1 + (self.rng.random() < 0.2))][-1]


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.integers(0, 999), st.floats(0.05, 0.9), st.lists(st.integers(0, 40), max_size=4), st.integers(0, 5))
def test_any_rounds_restarts_and_repeated_calls_give_the_plain_loops_verdicts(seed, min_distance, cuts, known):
    rng, quotas = np.random.default_rng(seed), {"female": 9, "male": 3}
    known = list(rng.standard_normal((known, 6)))
    applicants = [Applicant(rng.standard_normal(6), str(rng.choice(list(quotas)))) for _ in range(40)]
    client, room, verdicts = RegistryClient(Unreliable(rng), min_distance, known, 12), dict(quotas), []
    for places in np.split(np.arange(40), sorted(cuts)):
        batch = [applicants[place] for place in places]
        for one, decision in zip(batch, client.admit(batch, room), strict=True):
            verdicts.append(decision.verdict)
            if decision.verdict == ADMITTED:
                client.add([one.embedding])
                room[one.gender] -= 1
    assert verdicts == one_by_one(known, applicants, min_distance, quotas)


def test_known_faces_reach_the_registry_a_page_at_a_time(monkeypatch):
    monkeypatch.setattr(registry, "PAGE", 16)
    known, executor = np.eye(40), Unreliable(np.random.default_rng(0))
    [decision] = RegistryClient(executor, 0.45, list(known), 1).admit([Applicant(known[39], "male")], {"male": 1})
    assert decision.verdict == TOO_CLOSE and executor.longest_page == 16


def test_a_face_that_can_be_steered_gets_its_nearest_identities_and_those_of_its_own_round(monkeypatch):
    monkeypatch.setattr(registry, "NEIGHBOURS", 5)
    rng = np.random.default_rng(0)
    faces = rng.standard_normal((31, 64))
    alike = faces[30] + 0.1 * rng.standard_normal(64)
    applicants = [Applicant(faces[30], "male", True), Applicant(alike, "male", True), Applicant(alike, "male", False)]
    first, steered, spent = RegistryClient(InProcess(None), 0.45, list(faces[:30]), 3).admit(applicants, {"male": 3})
    assert (first.verdict, first.neighbours, spent.verdict, spent.neighbours) == (ADMITTED, None, TOO_CLOSE, None)
    assert steered.neighbours.tolist() == np.argsort(distance(faces, alike))[:5].tolist()


def test_a_least_distance_of_zero_admits_even_the_same_face():
    face = unit(np.ones(8, np.float32))
    decisions = IdentityRegistry(0).admit(0, [Applicant(face, "male")] * 2, {"male": 2})
    assert [decision.verdict for decision in decisions] == [ADMITTED] * 2
