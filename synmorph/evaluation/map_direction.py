"""Find recognisers whose scores run the other way than `FRS_Info.json` says.

Two things can show it: mated comparisons, and the other recognisers. Morphs' scores from one recogniser cannot.
"""

from collections.abc import Mapping

import numpy as np

from synmorph.arrays import Floats
from synmorph.evaluation.attack_potential import Comparisons
from synmorph.evaluation.det import DetCurve
from synmorph.evaluation.thresholds import matches

_SAMPLE = 2000  # morphs, which is ample for the sign of a correlation
_OPPOSED = -0.2  # a correlation; recognisers that agree on the direction have a clearly positive one
_STANDARD_ERRORS = 4


def reversed_scores(recognisers: Mapping[str, Comparisons]) -> list[str]:
    """Return a sentence for each sign that some scores are the wrong way round."""
    signs = [
        f"The scores of {name} look the wrong way round: taken as {_kind(found)}, they make people less like their own "
        "photos than like the morphs."
        for name, found in recognisers.items()
        if _mated_are_less_alike(found)
    ]
    return signs or _opposed(recognisers)


def _mated_are_less_alike(found: Comparisons) -> bool:
    if found.mated is None or len(mated := found.mated[~np.isnan(found.mated)]) < 2:
        return False
    alike = DetCurve.from_scores(_likeness(found, found.scores[:_SAMPLE]).ravel(), _likeness(found, mated)).auc()
    rejected = 1 - matches(mated, found.threshold, is_similarity=found.is_similarity).mean()
    return bool((alike <= 0.5 and rejected > 0.5) or (alike < 0.1 and len(mated) >= 10))


def _opposed(recognisers: Mapping[str, Comparisons]) -> list[str]:
    scores = np.array([_likeness(found, found.scores[:_SAMPLE]).ravel() for found in recognisers.values()])
    scores = scores[:, np.isfinite(scores).all(axis=0)]
    if len(scores) < 2 or scores.shape[1] < 2:
        return []
    with np.errstate(invalid="ignore", divide="ignore"):  # a recogniser may give one score throughout
        opposed = np.corrcoef(scores) < min(_OPPOSED, -_STANDARD_ERRORS / np.sqrt(scores.shape[1]))
    if not opposed.any():
        return []
    odd, names = opposed.sum(axis=1).argmax(), np.array(list(recognisers))
    return [
        f"The scores of {names[odd]}, taken as {_kind(recognisers[names[odd]])}, run against those of "
        f"{', '.join(names[opposed[odd]])}, so one side is the wrong way round."
    ]


def _likeness(found: Comparisons, scores: Floats) -> Floats:
    return scores if found.is_similarity else -scores


def _kind(found: Comparisons) -> str:
    return "similarities" if found.is_similarity else "distances"
