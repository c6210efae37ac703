"""The shortcut audit: can the label be read without looking for a morph? A detector would learn that instead."""

from collections.abc import Mapping
from typing import Any

import cv2
import numpy as np
import pandas as pd

from synmorph.arrays import Floats, Image
from synmorph.datasets.trials import single_image_trials, without_lone_controls
from synmorph.faces.face import Face

FOLDS = 5
CORNER = 8  # the background is the two top corners, each this share of the width
MAX_IMAGES = 2000  # of a class: enough for an AUC within 0.02
COLUMNS = {"background": slice(0, 16), "colour statistics": slice(16, 28), "file size": slice(28, None)}


def surface_traits(image: Image, face: Face) -> Floats:
    """The corners' colours and texture, and then the whole image's colours."""
    side = max(min(image.shape[:2]) // CORNER, 1)
    traits = []
    for corner in (image[:side, :side], image[:side, -side:]):
        texture = cv2.Laplacian(cv2.cvtColor(corner, cv2.COLOR_RGB2GRAY), cv2.CV_32F)
        traits += [*cv2.meanStdDev(corner), *cv2.meanStdDev(np.abs(texture))]
    sample = np.ascontiguousarray(image[::4, ::4])
    traits += [*cv2.meanStdDev(sample), *cv2.meanStdDev(cv2.cvtColor(sample, cv2.COLOR_RGB2YCrCb))]
    return np.concatenate(traits).ravel()


def audit(manifest: pd.DataFrame, traits: Mapping[str, Floats], sizes: Mapping[str, int]) -> dict[str, dict[str, Any]]:
    """By morph type, the counts and each shortcut's AUC. `sizes` are by id. A type with too few people is left out."""
    rows = manifest.set_index("id")
    # Whoever gave the background must not be on both sides of a fold.
    owners = rows["background"].map(rows["identity"]).fillna(rows["identity"]).fillna(rows.index.to_series())
    trials = single_image_trials(manifest[manifest["id"].isin(traits.keys())])
    found = {}
    for method in trials["type"][trials["label"] == "morph"].unique():
        shown = without_lone_controls(trials[(trials["label"] == "bonafide") | (trials["type"] == method)])
        shown = shown.sample(frac=1, random_state=0).groupby("label").head(MAX_IMAGES)
        ids, is_morph = shown["image_id"], (shown["label"] == "morph").to_numpy()
        people = ids.map(owners).to_numpy()
        if min(len(set(people[side])) for side in (is_morph, ~is_morph)) >= 2 * FOLDS:
            values = np.array([[*traits[key], sizes[key]] for key in ids])
            counts = {"bonafide": int((~is_morph).sum()), "morph": int(is_morph.sum())}
            found[method] = counts | {name: _auc(values[:, at], is_morph, people) for name, at in COLUMNS.items()}
    return found


def _auc(values: Floats, is_morph: np.ndarray, people: np.ndarray) -> float:
    """Of a random forest, on people whom it was not fitted on. A forest that is reliably wrong has found a leak too."""
    from sklearn.ensemble import RandomForestClassifier
    from sklearn.model_selection import StratifiedGroupKFold, cross_val_score

    forest = RandomForestClassifier(40, min_samples_leaf=5, class_weight="balanced", random_state=0)
    auc = cross_val_score(forest, values, is_morph, groups=people, scoring="roc_auc", cv=StratifiedGroupKFold(FOLDS))
    return float(max(np.nanmean(auc), 1 - np.nanmean(auc)))
