"""DET curves of data resampled by identity.

Images of one person err together, so people are resampled, not images. Each gets a Poisson(1) weight. A morph gets
the product of its parents' weights, as in Owen's pigeonhole bootstrap (2007), which errs on the wide side.
"""

from collections.abc import Iterable, Iterator

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from synmorph.arrays import Floats
from synmorph.evaluation.det import DetCurve

NOBODY = -1
_BATCH_VALUES = 2**23  # bounds memory, whatever the number of resamples


def resampled_curves(
    scores: Floats,
    is_morph: NDArray[np.bool_],
    people: NDArray[np.intp],
    thresholds: Iterable[float],
    resamples: int,
    rng: np.random.Generator,
) -> Iterator[DetCurve]:
    """Batches of curves, `resamples` in all, on which the rates at `thresholds` are exact.

    `people` is (len(scores), 2): a number for each identity in an image, or NOBODY. An image of nobody known is
    resampled by itself.
    """
    levels = np.unique(np.concatenate([[-np.inf, *thresholds], _cuts(scores[is_morph]), _cuts(scores[~is_morph])]))
    cell, cells = levels.searchsorted(scores, "right") - 1 + is_morph * len(levels), 2 * len(levels)

    # Poisson weights add up, so independent images need one draw per cell, not one each.
    appearances = np.bincount(people.ravel() + 1)
    alone = (people.min(axis=1) == NOBODY) & ((people == NOBODY) | (appearances[people + 1] == 1)).all(axis=1)
    independent = np.bincount(cell[alone], minlength=cells)

    known, members = np.unique(np.append(people[~alone], NOBODY), return_inverse=True)
    members = np.sort(members[:-1].reshape(-1, 2))
    pairs, pair = np.unique(members[:, 0] * len(known) + members[:, 1], return_inverse=True)
    first, second = np.divmod(pairs, len(known))
    images = sparse.csc_array((np.ones(len(pair), np.float32), (cell[~alone], pair)), shape=(cells, len(pairs)))

    batch = max(1, _BATCH_VALUES // max(len(pairs), len(known), 8 * cells))
    for done in range(0, resamples, batch):
        size = min(batch, resamples - done)
        weights = rng.poisson(size=(len(known), size)).astype(np.uint8)
        weights[known == NOBODY] = 1
        products = weights.take(first, axis=0) * weights.take(second, axis=0).astype(np.float32)
        counts = rng.poisson(independent, (size, cells)) + (images @ products).T
        yield DetCurve.from_counts(levels, *np.split(counts, 2, axis=1))


def _cuts(scores: Floats) -> Floats:
    """About 8 sqrt(n) thresholds, so that a resample's cost grows slowly with n.

    On an arcsine grid, neighbouring rates lie 0.4 standard errors apart from one end of the curve to the other.
    """
    if not len(scores):
        return scores
    grid = np.sin(np.linspace(0, np.pi / 2, 8 * int(np.sqrt(len(scores))) + 8)) ** 2
    cuts, steps = np.unique(np.sort(scores)[np.rint(grid * (len(scores) - 1)).astype(int)], return_counts=True)
    return np.append(cuts, np.nextafter(cuts[steps > 1], np.inf))  # a score that spans steps gets a cell of its own
