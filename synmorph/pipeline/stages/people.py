"""The first stage of a build, which gives it its people: generated base samples, or imported photos."""

from collections import Counter
from dataclasses import replace
from itertools import chain
from typing import Any

import pyarrow.compute as pc

from synmorph.datasets.features import embedding, gather_features
from synmorph.datasets.manifest import to_rows
from synmorph.datasets.shard import Shard
from synmorph.datasets.side_tables import LANDMARKS, read_vectors
from synmorph.datasets.splits import assign_splits, gender_quotas
from synmorph.errors import SynmorphError
from synmorph.identities.avoided import avoided_embeddings
from synmorph.identities.base import Candidate
from synmorph.identities.journal import CANDIDATES
from synmorph.identities.rounds import choose_identities
from synmorph.identities.separation import least_distance
from synmorph.identities.subject import Subject
from synmorph.pipeline.stage import Stage, Wait, settings_under
from synmorph.pipeline.workspace import Workspace
from synmorph.runtime.executor import Resource, call
from synmorph.runtime.progress import say

BASE = "base"


class Bases(Stage):
    """Each cohort is one shard, since who is admitted depends on everyone before."""

    name, title, resource = BASE, "Identities", Resource.GPU_SHARE

    @property
    def settings(self) -> dict[str, Any]:
        decisive = settings_under(self.config, "seed", "models", "identities", "passport", "compress")
        return {key: value for key, value in decisive.items() if key not in ("identities.count", "identities.patience")}

    def start(self, work: Workspace) -> Wait:
        work.cohorts = self._read_cohorts(work)
        published = sum(stage == BASE for (stage,) in work.contents.ledger.column("stage"))
        name, count = f"{BASE}-{published:03d}" if published else BASE, self.config.identities.count
        growing = count != work.published_count and count > len(work.subjects)
        if name not in work.contents.inputs and (growing or not published):
            self.choose(work, self.shard(work, name))
            work.contents.take_in([name])
            work.cohorts = self._read_cohorts(work)
        work.folder.delete(CANDIDATES)
        return lambda: None

    def choose(self, work: Workspace, bases: Shard) -> None:
        """Add people until the dataset holds as many as the config asks for, and commit their shard."""
        settings, recogniser, earlier = self.config.identities, self.config.models.recogniser, work.subjects
        known = avoided_embeddings(work.executor, settings.avoid, recogniser) if settings.avoid else []
        known += [subject.embedding for subject in earlier]
        work.begin()
        min_distance = call(work.executor, least_distance, recogniser, settings)
        quotas = _quotas(settings.count, Counter(str(subject.row.gender) for subject in earlier))
        sampler, numbers = self.config.base_sampler, self._first_numbers(work)
        choose_identities(work.executor, sampler, bases, quotas, numbers, min_distance, known, work.await_checks)

        splits: dict[str, str] = {}
        for gender in quotas:
            people = [str(row.identity) for row in bases.rows if row.gender == gender]
            placed = Counter(str(subject.row.split) for subject in earlier if subject.row.gender == gender)
            splits |= assign_splits(people, settings.dev, settings.test, self.config.seed, placed)
        bases.rows = sorted(
            (replace(row, split=splits[str(row.identity)]) for row in bases.rows), key=lambda row: row.id
        )
        bases.commit()

    def _read_cohorts(self, work: Workspace) -> list[list[Subject]]:
        rows, cohorts = {row.id: row for row in to_rows(work.contents.select(pc.field("kind") == "base"))}, []
        for record, ids in sorted(work.contents.shards(BASE), key=lambda entry: entry[0].name):
            stored = {table: read_vectors(work.folder, table, [record.name]) for table in record.tables}
            present = [key for key in ids if key in rows]
            cohorts.append([Subject.of(rows[key], {table: stored[table][key] for table in stored}) for key in present])
        return cohorts

    def _first_numbers(self, work: Workspace) -> Counter[str]:
        """Return the first unused number of each gender. Those of people who were removed stay used."""
        removed = (step.get("identities", []) for step in work.info.steps if step.action == "remove")
        stored = (key.removesuffix("-base") for _, ids in work.contents.shards(BASE) for key in ids)
        first = Counter[str]()
        for gender, number in map(Candidate.of, chain(stored, *removed)):
            first[gender] = max(first[gender], number + 1)
        return first


def _quotas(count: int, present: Counter[str]) -> Counter[str]:
    """Return how many more of each gender bring the whole to `count`, as evenly as can be."""
    quotas = Counter(gender_quotas(count)) - present
    for gender in quotas:
        quotas[gender] = min(quotas[gender], count - present.total())
    return quotas


class ImportedPeople(Stage):
    """It makes no image. Each person is represented by their first enrolment photo that shows a face."""

    name, title, resource = "people", "People", Resource.GPU_SHARE

    @property
    def settings(self) -> dict[str, Any]:
        return {}

    def start(self, work: Workspace) -> Wait:
        enrolled = (pc.field("kind") == "photo") & (pc.field("role") == "enrolment") & pc.field("identity").is_valid()
        photos, recogniser = work.contents.select(enrolled), self.config.models.recogniser
        found, _ = gather_features(work.executor, work.folder, photos.to_pandas(), [embedding(recogniser)])
        subjects: dict[str | None, Subject] = {}
        for row in (rows := to_rows(photos)):
            if row.id in found[recogniser] and row.identity not in subjects:
                subjects[row.identity] = Subject(
                    row, found[LANDMARKS][row.id].reshape(68, 2), found[recogniser][row.id]
                )
        for row in rows:
            if row.identity not in subjects:
                say(f"{row.extra.get('original') or row.id} is not morphed: it shows no single, upright face.")
        if len(subjects) < 2:
            raise SynmorphError(f"{work.folder} has fewer than two people with a usable enrolment photo.")
        work.cohorts = [list(subjects.values())]
        return lambda: None
