"""Get features of a dataset's images: from its side tables where they are cached, and from workers where not."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

from synmorph.arrays import Floats, Image
from synmorph.datasets.feature_cache import FeatureCache
from synmorph.datasets.integrity import read_checked_image, require_intact
from synmorph.datasets.side_tables import LANDMARKS, embeddings_table
from synmorph.errors import FailureToAcquire
from synmorph.faces.face import Face
from synmorph.io.folder import Folder
from synmorph.runtime.executor import Executor, Resource
from synmorph.runtime.progress import progress
from synmorph.toolkit import Toolkit

BATCH = 16
BATCHES_IN_A_PART = 32  # at most this much work is lost to a kill
FAILED = np.empty(0, np.float32)

Features = dict[str, dict[str, Floats]]
"""Vectors by feature name and image id. An image that failed to acquire is absent."""


@dataclass(frozen=True)
class Extractor:
    """The code and models that compute a feature."""

    table: str
    """The side table that caches it. Its name holds the hash of any model that is used."""
    prepare: Callable[[Image, Face], Any]
    """Takes from one image the small part that `run` needs."""
    run: Callable[[Sequence[Any]], Floats]
    """Gives a vector or a number for each prepared image."""


@dataclass(frozen=True)
class Feature:
    """Something that is measured on each image. It holds no model, so it can be sent to a worker."""

    name: str
    load: Callable[[Toolkit, str], Extractor]
    """Is called with the process's toolkit and `name`."""
    resource: Resource = Resource.CORE


@dataclass(frozen=True)
class _Request:
    """One image, its landmarks if they are known, and the features that it lacks."""

    id: str
    path: str
    sha256: str
    landmarks: Floats | None
    features: Sequence[Feature]

    @property
    def resource(self) -> Resource:
        return max((feature.resource for feature in self.features), key=list(Resource).index)


def embedding(recogniser: str) -> Feature:
    """Return the feature that is a recogniser's embedding. It has the recogniser's name."""
    return Feature(recogniser, _embedding_extractor, Resource.GPU_SHARE)


def gather_features(
    executor: Executor, folder: Folder, rows: pd.DataFrame, features: Sequence[Feature], toolkit: Toolkit | None = None
) -> tuple[Features, int]:
    """Return the landmarks and the `features` of the manifest's `rows`, and how many images had to be measured.

    An image that is missing or does not match its `sha256` raises `DamagedDataset`, even if its features are cached.
    """
    toolkit = toolkit or Toolkit()  # it is only asked for the models' hashes
    features = [Feature(LANDMARKS, _landmark_extractor), *features]
    caches = {feature.name: FeatureCache(folder, feature.load(toolkit, feature.name).table) for feature in features}
    images = list(zip(rows["id"], rows["path"], rows["sha256"], strict=True))
    known = {name: cache.read(rows["sha256"].tolist()) for name, cache in caches.items()}
    requests = [
        _Request(key, path, sha256, known[LANDMARKS].get(sha256), lacking)
        for key, path, sha256 in images
        if (lacking := [feature for feature in features if sha256 not in known[feature.name]])
    ]
    require_intact(executor, folder, rows[~rows["id"].isin([request.id for request in requests])])

    for part in _measure(executor, folder, requests):
        for name, vectors in part.items():
            caches[name].write(vectors)
            known[name].update((sha256, vector) for (_, sha256), vector in vectors.items())
    usable = {
        name: {key: vectors[sha256] for key, _, sha256 in images if vectors[sha256].size}
        for name, vectors in known.items()
    }
    return usable, len(requests)


_Measured = dict[str, dict[tuple[str, str], Floats]]
"""Vectors by feature name, and by image id and hash."""


def _measure(executor: Executor, folder: Folder, requests: Sequence[_Request]) -> Iterator[_Measured]:
    """Run the requests on workers, and yield the results in pieces that are worth a file each."""
    queues, total = [], 0
    for resource in Resource:
        alike = [request for request in requests if request.resource == resource]
        tasks = [(folder, alike[start : start + BATCH]) for start in range(0, len(alike), BATCH)]
        queues.append(executor.map(_extract, tasks, resource))
        total += len(tasks)
    part: _Measured = {}
    with progress("Measuring images", len(requests)) as advance:
        for done, (_, found) in enumerate(chain(*queues), start=1):
            for name, vectors in found.items():
                part.setdefault(name, {}).update(vectors)
            advance(len(set(chain(*found.values()))))
            if done % BATCHES_IN_A_PART == 0 or done == total:
                yield part
                part = {}


def _extract(toolkit: Toolkit, folder: Folder, requests: Sequence[_Request]) -> _Measured:
    """Measure a batch of images on a worker. An image with no usable face gets FAILED."""
    features = {feature for request in requests for feature in request.features}
    extractors = {feature.name: feature.load(toolkit, feature.name) for feature in features}
    prepared: dict[str, dict[tuple[str, str], Any]] = {name: {} for name in extractors}
    found: _Measured = {name: {} for name in extractors}
    for request in requests:
        image = read_checked_image(folder, request.path, request.sha256)
        face, key = _face(toolkit, image, request.landmarks), (request.id, request.sha256)
        for feature in request.features:
            found[feature.name][key] = FAILED
            with suppress(FailureToAcquire):
                if face:
                    prepared[feature.name][key] = extractors[feature.name].prepare(image, face)
    for name, inputs in prepared.items():
        if inputs:
            vectors = np.asarray(extractors[name].run(list(inputs.values())), np.float32)
            found[name].update(zip(inputs, vectors.reshape(len(inputs), -1), strict=True))
    return found


def _face(toolkit: Toolkit, image: Image, landmarks: Floats | None) -> Face | None:
    """New landmarks are rounded as the cache rounds them, so that no feature depends on what was cached."""
    try:
        landmarks = toolkit.face_locator.find(image).landmarks.astype(np.float32) if landmarks is None else landmarks
    except FailureToAcquire:
        return None
    return Face(landmarks.reshape(68, 2).astype(float)) if landmarks.size else None


def _landmark_extractor(toolkit: Toolkit, name: str) -> Extractor:
    return Extractor(LANDMARKS, lambda image, face: face.landmarks, np.stack)


def _embedding_extractor(toolkit: Toolkit, name: str) -> Extractor:
    recogniser = toolkit.recogniser(name)
    return Extractor(embeddings_table(recogniser.fingerprint), recogniser.crop, recogniser.embed)
