"""Choose a cohort of identities: workers render candidates in rounds, and the registry admits them in order."""

from collections import Counter
from collections.abc import Callable, Sequence
from itertools import count

import numpy as np

from synmorph.arrays import Floats
from synmorph.datasets.manifest import ManifestRow
from synmorph.datasets.shard import Shard, finished_shards, read_shard
from synmorph.datasets.side_tables import embedding_among
from synmorph.errors import SynmorphError
from synmorph.identities.base import NO_LATENT, BaseSampler, Candidate
from synmorph.identities.registry import ADMITTED, IdentityRegistry
from synmorph.identities.separation import KnownFaces, UnreachableDiversity
from synmorph.io.folder import Folder
from synmorph.recognition.protocol import distance_matrix, unit
from synmorph.runtime.executor import Executor, Resource
from synmorph.runtime.progress import progress
from synmorph.toolkit import Toolkit

CANDIDATES = "candidates/"
"""The subfolder for candidates' tables, until the cohort is chosen."""
JOURNAL = f"{CANDIDATES}registry"
SMALLEST_ROUND, FIRST_ROUND = 2, 8
"""These count candidates of each gender. Rounds start small and double, so that hopeless settings show early."""
MAX_ROUND = 1024
STEERED_SHARE = 32  # a round's candidates are not steered away from each other, so it stays this small beside the set
EVIDENCE = 8  # faces, before the distances between them are trusted


def choose_identities(
    executor: Executor,
    sampler: BaseSampler,
    bases: Shard,
    quotas: Counter[str],
    first_numbers: Counter[str],
    min_distance: float,
    known_before: Sequence[Floats],
    before_admitting: Callable[[], None],
) -> None:
    """Fill the shard `bases` with the quota of each gender. A round depends on earlier rounds alone.

    Candidates are numbered from `first_numbers`, and keep their distance from the embeddings in `known_before`.
    """
    folder, settings, needed, drawn, misses = bases.folder, sampler.settings, quotas.copy(), first_numbers.copy(), 0
    registry = executor.actor(IdentityRegistry, folder, JOURNAL, min_distance, dict(needed), known_before)
    rendered, seen, taken = set(finished_shards(folder, CANDIDATES)), list[Floats](), list(known_before)

    with progress("Identities", needed.total()) as advance:
        for number in count():
            if not needed.total():
                break
            known = KnownFaces(unit(np.array(taken)), min_distance) if taken and settings.steering else None
            largest = max(len(bases.rows) // STEERED_SHARE, FIRST_ROUND) if settings.steering else MAX_ROUND
            candidates = _next_round(min(FIRST_ROUND << min(number, 16), largest, MAX_ROUND), +needed, drawn)
            shards = [bases.sibling(f"{number:06d}-{place:04d}") for place in range(len(candidates))]
            todo = [pair for pair in zip(shards, candidates, strict=True) if pair[0].name not in rendered]
            rendering = executor.map(render_candidate, [(sampler, *pair, known) for pair in todo], Resource.GPU_SHARE)
            before_admitting()
            list(rendering)

            passed = [image for shard in shards for image in _read(folder, shard.name, bases.rejections)]
            embeddings = np.array([embedding_among(vectors) for _, vectors in passed])
            if number == 0 and bases.rejections[f"base: {NO_LATENT}"] == len(candidates):
                raise sampler.too_few_latents()
            if len(seen) < EVIDENCE and not first_numbers.total():
                seen.extend(embeddings)
                _refuse_if_hopeless(sampler, min_distance, np.array(seen))
            verdicts = registry.admit(number, embeddings, [str(row.gender) for row, _ in passed])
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
            if misses >= settings.patience:
                raise _out_of_patience(sampler, bases)


def render_candidate(
    toolkit: Toolkit, sampler: BaseSampler, shard: Shard, candidate: Candidate, known: KnownFaces | None
) -> None:
    """Write a shard under CANDIDATES, with the candidate if it passes the checks. The registry decides on it next."""
    if sample := sampler.sample(toolkit.face_models(sampler.named), candidate, known, shard.rejections):
        shard.add(sampler.row(candidate), sample.image, sample.vectors)
    shard.commit(under=CANDIDATES)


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


def _refuse_if_hopeless(sampler: BaseSampler, min_distance: float, embeddings: Floats) -> None:
    """If most pairs of faces are too close, the chance of admission at least halves with every identity."""
    if len(embeddings) < EVIDENCE:
        return
    typical = np.median(distance_matrix(embeddings, embeddings)[np.triu_indices(len(embeddings), 1)])
    settings = sampler.settings
    if typical < min_distance:
        rule = "min_distance" if min_distance == settings.min_distance else "distinct"
        raise UnreachableDiversity(
            f"identities.{rule} asks for {min_distance}, which cannot be met: on {sampler.named.recogniser}, two "
            f"faces at identities.truncation {settings.truncation} are typically {typical:.2f} apart. "
            "Loosen the first or raise the second. Thresholds do not carry over between recognisers."
        )


def _out_of_patience(sampler: BaseSampler, bases: Shard) -> SynmorphError:
    reasons = ", ".join(f"{reason} ({times})" for reason, times in bases.rejections.most_common(3))
    return SynmorphError(
        f"Stopped at {len(bases.rows)} identities, after {sampler.settings.patience} rejections in a row. The "
        f"commonest were {reasons}. Raise identities.patience to go on, or build into a new folder with a lower "
        f"identities.min_distance ({sampler.settings.min_distance}), identities.distinct=false, or looser passport "
        "settings."
    )
