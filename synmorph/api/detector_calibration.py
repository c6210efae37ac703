"""Set a trained detector's threshold on a user's own data."""

from pathlib import Path

import numpy as np

from synmorph.detectors.model import Location, ModelInfo, with_threshold
from synmorph.errors import SynmorphError
from synmorph.evaluation.det import DetCurve
from synmorph.evaluation.score_tables import read_detector_scores
from synmorph.io.folder import Folder


def calibrate_detector(model: Location, scores: str | Path, out: Location, *, source: str | None = None) -> ModelInfo:
    """Copy a model to `out`, with its threshold where the two error rates are closest in a file of its `scores`.

    `source` names the data in the card.
    """
    table = read_detector_scores(scores).dropna(subset="score")
    bonafide, morphs = (table["score"][table["label"] == label].to_numpy() for label in ("bonafide", "morph"))
    if not (len(bonafide) and len(morphs)):
        raise SynmorphError(f"{scores} needs scores for both bona fide images and morphs.")
    if not table["score"].between(0, 1).all():
        raise SynmorphError(f"{scores} has scores outside 0 to 1, so they are not this detector's.")
    (folder := Folder(str(out))).require_empty()
    curve = DetCurve.from_scores(bonafide, morphs)
    threshold = float(np.clip(curve.threshold(curve.balanced_point()), 0, 1))
    record = {
        "source": source or Path(scores).name,
        "bonafide": len(bonafide),
        "morph": len(morphs),
        "eer": curve.eer(),
    }
    return with_threshold(model, folder, threshold, record)
