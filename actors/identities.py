"""Choose a dataset's identities: workers render candidates in rounds, and the registry actor admits them in order."""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from itertools import count
from typing import Any

import numpy as np

from synmorph.actors.pool import Pool, unwrapped_errors
from synmorph.arrays import Floats
from synmorph.config.build import Config
from synmorph.datasets.info import DatasetInfo
from synmorph.datasets.manifest import ManifestRow
from synmorph.datasets.shard import Shard, finished_shards, read_shard
from synmorph.datasets.side_tables import embedding_among
from synmorph.datasets.splits import assign_splits, gender_quotas
from synmorph.errors import SynmorphError
from synmorph.identities.base import CANDIDATES, Candidate, render_candidate
from synmorph.identities.registry import ADMITTED, IdentityRegistry
from synmorph.identities.separation import KnownFaces, UnreachableDiversity, separation
from synmorph.io.folder import Folder
from synmorph.recognition.protocol import distance_matrix, unit
from synmorph.runtime.progress import progress

BASE = "base"
JOURNAL = f"{CANDIDATES}registry"
SMALLEST_ROUND, FIRST_ROUND = 2, 8
"""Candidates of each gender. Later rounds may double, so that hopeless settings show early."""
MAX_ROUND = 1024
STEERED_SHARE = 32  # a round's candidates are not steered away from each other, so it stays this small beside the set
EVIDENCE = 8  # faces, before the distances between them are trusted


def choose_identities(
    pool: Pool, config: Config, folder: Folder, info: DatasetInfo, before_admitting: Callable[[], None]
) -> None:
    """Write the shard BASE. A round depends only on the rounds before it, never on the workers."""
    needed = Counter(gender_quotas(config.identities.count))
    min_distance, avoided = pool.call(separation, config)
    admit = _start_registry(pool, folder, min_distance, dict(needed), avoided)
    bases, drawn, misses = Shard(folder, BASE, info), Counter[str](), 0
    rendered, seen, taken = set(finished_shards(folder, CANDIDATES)), list[Floats](), list(avoided)

    with progress("Identities", config.identities.count) as advance:
        for number in count():
            if not needed.total():
                break
            known = KnownFaces(unit(np.array(taken)), min_distance) if taken and config.identities.steering else None
            largest = max(len(bases.rows) // STEERED_SHARE, FIRST_ROUND) if config.identities.steering else MAX_ROUND
            candidates = _next_round(min(FIRST_ROUND << min(number, 16), largest, MAX_ROUND), +needed, drawn)
            shards = [Shard(folder, f"{number:06d}-{place:04d}", info) for place in range(len(candidates))]
            todo = [pair for pair in zip(shards, candidates, strict=True) if pair[0].name not in rendered]
            rendering = pool.map(render_candidate, [(config, *pair, known) for pair in todo])
            before_admitting()
            list(rendering)

            passed = [image for shard in shards for image in _read(folder, shard.name, bases.rejections)]
            embeddings = np.array([embedding_among(vectors) for _, vectors in passed])
            if len(seen) < EVIDENCE:
                seen.extend(embeddings)
                _refuse_if_hopeless(config, min_distance, np.array(seen))
            verdicts = admit(number, embeddings, [str(row.gender) for row, _ in passed])
            for (row, vectors), verdict in zip(passed, verdicts, strict=True):
                if verdict == ADMITTED:
                    bases.include(row, vectors)
                    taken.append(embedding_among(vectors))
                    needed[str(row.gender)] -= 1
                else:
                    bases.rejections[f"base: {verdict}"] += 1
                    folder.delete(row.path)
            advance(verdicts.count(ADMITTED))
            misses = 0 if ADMITTED in verdicts else misses + len(candidates)
            if misses >= config.identities.patience:
                raise _out_of_patience(config, bases)

    splits: dict[str, str] = {}
    for gender in needed:
        people = [str(row.identity) for row in bases.rows if row.gender == gender]
        splits |= assign_splits(people, config.identities.dev, config.identities.test, config.seed)
    bases.rows = sorted((replace(row, split=splits[str(row.identity)]) for row in bases.rows), key=lambda row: row.id)
    bases.commit()


def _next_round(largest: int, needed: Counter[str], drawn: Counter[str]) -> list[Candidate]:
    candidates = []
    for gender, missing in needed.items():
        size = min(max(missing, SMALLEST_ROUND), largest)
        candidates += [Candidate(gender, drawn[gender] + place) for place in range(size)]
        drawn[gender] += size
    return sorted(candidates, key=lambda candidate: candidate.number)


def _read(folder: Folder, name: str, rejections: Counter[str]) -> list[tuple[ManifestRow, dict[str, Floats]]]:
    images, counted = read_shard(folder, name, CANDIDATES)
    rejections.update(counted)
    return images


def _start_registry(
    pool: Pool, folder: Folder, min_distance: float, quotas: dict[str, int], avoided: list[Floats]
) -> Callable[[int, Floats, list[str]], list[str]]:
    """The actor's `admit`. If it dies, Ray starts another, which reads the journal, and asks again."""
    pool.connect()
    import ray

    actor: Any = ray.remote(IdentityRegistry).options(num_cpus=0, max_restarts=-1, max_task_retries=-1)
    registry = actor.remote(folder, JOURNAL, min_distance, quotas, avoided)

    def admit(number: int, embeddings: Floats, genders: list[str]) -> list[str]:
        try:
            with unwrapped_errors():
                return ray.get(registry.admit.remote(number, embeddings, genders))
        except ray.exceptions.ActorDiedError as error:  # Ray restarts no actor whose constructor raised
            cause = str(error).strip().splitlines()[-1]
            raise SynmorphError(f"Cannot read {folder}/{JOURNAL} ({cause}). Delete it, and resume.") from error

    return admit


def _refuse_if_hopeless(config: Config, min_distance: float, embeddings: Floats) -> None:
    """If most pairs of faces are too close, the chance of admission at least halves with every identity."""
    if len(embeddings) < EVIDENCE:
        return
    typical = np.median(distance_matrix(embeddings, embeddings)[np.triu_indices(len(embeddings), 1)])
    settings = config.identities
    if typical < min_distance:
        rule = "min_distance" if min_distance == settings.min_distance else "distinct"
        raise UnreachableDiversity(
            f"identities.{rule} asks for {min_distance}, which cannot be met: on {config.models.recogniser}, two "
            f"faces at identities.truncation {settings.truncation} are typically {typical:.2f} apart. "
            "Loosen the first or raise the second. Thresholds do not carry over between recognisers."
        )


def _out_of_patience(config: Config, bases: Shard) -> SynmorphError:
    reasons = ", ".join(f"{reason} ({times})" for reason, times in bases.rejections.most_common(3))
    return SynmorphError(
        f"Stopped at {len(bases.rows)} identities, after {config.identities.patience} rejections in a row. The "
        f"commonest were {reasons}. Raise identities.patience to go on, or build into a new folder with a lower "
        f"identities.min_distance ({config.identities.min_distance}), identities.distinct=false, or looser passport "
        "settings."
    )
