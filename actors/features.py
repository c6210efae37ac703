"""Get features of a dataset's images: from its side tables where they are cached, and from workers where not."""

import uuid
from collections.abc import Sequence
from contextlib import suppress

import pandas as pd

from synmorph.actors.pool import Pool
from synmorph.arrays import Floats
from synmorph.datasets.side_tables import LANDMARKS, read_vectors, write_vectors
from synmorph.errors import SynmorphError
from synmorph.evaluation.features import Request, extract, extractor
from synmorph.io.folder import Folder
from synmorph.runtime.progress import progress, say
from synmorph.toolkit import Toolkit

BATCH = 16
FLUSH = 32  # batches in a cached part: at most this much work is lost to a kill

Features = dict[str, dict[str, Floats]]
"""By feature and image id. An image that failed to acquire is absent."""


def gather_features(
    pool: Pool, folder: Folder, rows: pd.DataFrame, features: Sequence[str], toolkit: Toolkit | None = None
) -> tuple[Features, int]:
    """The `features` and the landmarks of the manifest's `rows`, and how many images had to be read for them."""
    toolkit = toolkit or Toolkit()  # only to ask the models for their fingerprints
    tables = {feature: extractor(toolkit, feature).table for feature in (LANDMARKS, *features)}
    known = {feature: read_vectors(folder, table) for feature, table in tables.items()}
    requests = [
        Request(key, path, known[LANDMARKS].get(key), lacking)
        for key, path in zip(rows["id"], rows["path"], strict=True)
        if (lacking := [feature for feature in tables if key not in known[feature]])
    ]
    batches = [requests[start : start + BATCH] for start in range(0, len(requests), BATCH)]
    fresh: Features = {feature: {} for feature in tables}
    with progress("Measuring images", len(requests)) as advance:
        for done, (place, found) in enumerate(pool.map(extract, [(folder, batch) for batch in batches]), start=1):
            for feature, vectors in found.items():
                fresh[feature].update(vectors)
                known[feature].update(vectors)
            if done % FLUSH == 0 or done == len(batches):
                _cache(folder, tables, fresh)
            advance(len(batches[place]))

    for request in requests:
        if request.id not in known[request.features[0]]:
            say(f"{request.path} is missing or damaged, and counts as a failure to acquire.")
    wanted = set(rows["id"])
    usable = {
        feature: {key: vector for key, vector in vectors.items() if vector.size and key in wanted}
        for feature, vectors in known.items()
    }
    return usable, len(requests)


def _cache(folder: Folder, tables: dict[str, str], fresh: Features) -> None:
    part = f"cache-{uuid.uuid4().hex}"
    for feature, vectors in fresh.items():
        with suppress(SynmorphError):  # a dataset that is shared read-only is still measured
            if vectors:
                write_vectors(folder, tables[feature], part, vectors)
        vectors.clear()
