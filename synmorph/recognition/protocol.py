"""What synmorph asks of a face recognition system, and how it compares embeddings."""

from collections.abc import Sequence
from typing import Literal, Protocol

import numpy as np

from synmorph.arrays import Floats, Image
from synmorph.faces.face import Face

Metric = Literal["cosine", "euclidean"]


class Recogniser(Protocol):
    metric: Metric
    fingerprint: str
    """A SHA-256 that changes whenever the embeddings would. It keys cached embeddings."""

    def crop(self, image: Image, face: Face) -> Image:
        """Return the part of the image that `embed` takes. Batches hold these crops, and not whole photos."""

    def embed(self, crops: Sequence[Image]) -> Floats:
        """Return the embeddings as (len(crops), dimensions) in float32."""


def unit(vectors: Floats) -> Floats:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


def distance(a: Floats, b: Floats, metric: Metric = "cosine") -> Floats:
    """Return the distances between matching rows, with broadcasting."""
    if metric == "cosine":
        return 1 - np.sum(unit(a) * unit(b), axis=-1)
    return np.linalg.norm(a - b, axis=-1)


def distance_matrix(a: Floats, b: Floats, metric: Metric = "cosine") -> Floats:
    """Return the (len(a), len(b)) distances from every row of `a` to every row of `b`."""
    if metric == "cosine":
        return 1 - unit(a) @ unit(b).T
    return np.sqrt(np.maximum(np.sum(a * a, axis=1)[:, None] + np.sum(b * b, axis=1) - 2 * a @ b.T, 0))
