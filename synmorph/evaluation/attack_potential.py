"""How well morphs fool face recognisers: the MAP matrix, MMPMR, ProdAvg-MMPMR, FMMPMR, RMMR and G-MAP."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from synmorph.arrays import Floats
from synmorph.errors import SynmorphError
from synmorph.evaluation.thresholds import matches

Counts = NDArray[np.intp]


@dataclass(frozen=True)
class Comparisons:
    """One recogniser's scores for a set of morphs, with its threshold."""

    scores: Floats
    """(morphs, parents, attempts): each morph against its parents' probes, NaN where there is no score."""
    threshold: float
    is_similarity: bool
    mated: Floats | None = None
    """Scores of bona fide images against the same people's probes. RMMR needs them."""

    @cached_property
    def matched(self) -> NDArray[np.bool_]:
        return matches(self.scores, self.threshold, is_similarity=self.is_similarity)

    @cached_property
    def matched_probes(self) -> Counts:
        """For each morph and parent, the number of probes that match."""
        return _count(self.matched)


def attack_potential(
    recognisers: Mapping[str, Comparisons], *, attempts: ArrayLike | None = None, types: Sequence[str] | None = None
) -> dict[str, Any]:
    """Return the JSON-ready summary that docs/metrics.md describes: for all morphs and, under `types`, for each type.

    `attempts`, (morphs, parents), says how many probes each parent has. Within that number NaN is a failure to
    acquire, and beyond it padding; 0 pads a morph that has fewer parents than the others. By default nothing is
    padding. `types` names each morph's method.
    """
    tried = _checked_attempts(recognisers, attempts)
    summary = _summarise(recognisers, tried)
    by_type = {}
    if types is not None:
        if len(types) != len(tried):
            raise SynmorphError(f"There are {len(tried)} morphs but {len(types)} types.")
        names, codes = np.unique(np.asarray(types, dtype=str), return_inverse=True)
        for code, name in enumerate(names.tolist()):
            rows = codes == code
            part = {frs: replace(found, scores=found.scores[rows]) for frs, found in recognisers.items()}
            by_type[name] = _summarise(part, tried[rows])
        summary["gmap"] = float(np.mean([part["gmap"] for part in by_type.values()]))
    return summary | {"types": by_type}


def _checked_attempts(recognisers: Mapping[str, Comparisons], attempts: ArrayLike | None) -> Counts:
    shapes = {found.scores.shape for found in recognisers.values()}
    if len(shapes) != 1 or len(shape := min(shapes)) != 3 or 0 in shape:
        raise SynmorphError(f"Every recogniser needs scores of one shape, (morphs, parents, attempts): {[*shapes]}.")
    tried = np.full(shape[:2], shape[2]) if attempts is None else np.asarray(attempts, dtype=int)
    if tried.shape != shape[:2] or tried.min() < 0 or tried.max() > shape[2] or not tried.any(axis=1).all():
        raise SynmorphError(f"`attempts` must be {shape[:2]} counts up to {shape[2]}, with a probe for every morph.")
    padding = np.arange(shape[2]) >= tried[..., None]
    for name, found in recognisers.items():
        if not np.isnan(found.scores[padding]).all():
            raise SynmorphError(f"{name} has scores beyond the number of `attempts`.")
    return tried


def _summarise(recognisers: Mapping[str, Comparisons], tried: Counts) -> dict[str, Any]:
    rates = {name: _rates(found, tried) for name, found in recognisers.items()}
    weakest = np.stack([_weakest_parent(found, tried) for found in recognisers.values()], axis=1)
    # At least c recognisers are fooled r times exactly when the c-th most fooled one is.
    ranked = np.sort(weakest, axis=1)[:, ::-1]
    counts = np.stack([(ranked > row).sum(axis=0) for row in range(tried[tried > 0].min())])
    return {
        "morphs": len(tried),
        "counts": counts.tolist(),
        "map": (counts / len(tried)).tolist(),
        "gmap": min((rate["fmmpmr_all_pairs"] or 0) * (1 - rate["ftar"]) for rate in rates.values()),
        "recognisers": rates,
    }


def _weakest_parent(found: Comparisons, tried: Counts) -> Counts:
    """Return, for each morph, the lowest number of matching probes among its parents."""
    return found.matched_probes.min(axis=1, where=tried > 0, initial=tried.max())


def _rates(found: Comparisons, tried: Counts) -> dict[str, Any]:
    scored, parent = ~np.isnan(found.scores), tried > 0
    pairs_matched, pairs_scored = (n.prod(axis=1, where=parent) for n in (found.matched_probes, _count(scored)))
    both_matched, both_scored = (
        np.count_nonzero(reduce(np.logical_and, (mask | ~parent[..., None]).swapaxes(0, 1)))
        for mask in (found.matched, scored)
    )
    usable = pairs_scored > 0
    failures = int(tried.sum() - np.count_nonzero(scored))
    mmpmr, fnmr = float(np.mean(pairs_matched > 0)), _fnmr(found)
    return {
        "threshold": float(found.threshold),
        "is_similarity": bool(found.is_similarity),
        "comparisons": int(tried.sum()),
        "failures": failures,
        "ftar": failures / int(tried.sum()),
        "mmpmr": mmpmr,
        "prodavg_mmpmr": _share(np.sum(pairs_matched[usable] / pairs_scored[usable]), usable.sum()),
        "fmmpmr": _share(both_matched, both_scored),
        "fmmpmr_all_pairs": _share(pairs_matched.sum(), pairs_scored.sum()),
        "fnmr": fnmr,
        "rmmr": None if fnmr is None else mmpmr + fnmr,
    }


def _count(mask: NDArray[np.bool_]) -> Counts:
    """Count along the attempts. NumPy's own reductions are slow over so short an axis."""
    return np.einsum("mpa->mp", mask, dtype=np.intp)


def _fnmr(found: Comparisons) -> float | None:
    if found.mated is None:
        return None
    mated = found.mated[~np.isnan(found.mated)]
    return _share(np.count_nonzero(~matches(mated, found.threshold, is_similarity=found.is_similarity)), len(mated))


def _share(part: float | np.number, whole: int | np.integer) -> float | None:
    return float(part / whole) if whole else None
