"""The shortcut audit: can the label be read without looking for a morph? A detector would learn that instead."""

from collections.abc import Mapping
from statistics import NormalDist
from typing import Any

import cv2
import numpy as np
import pandas as pd

from synmorph.arrays import Floats, Image
from synmorph.datasets.trials import single_image_trials, without_lone_controls
from synmorph.evaluation import wording
from synmorph.faces.face import Face

FOLDS = 5
MIN_PEOPLE = 2 * FOLDS
FALSE_ALARMS = 0.05  # the most audits in which chance alone may raise any warning
LEAK = 0.6  # an AUC under this is too weak to teach a detector much, however certain it is
CORNER = 8  # the background is the two top corners, each this share of the width
MAX_IMAGES = 2000  # of a class: enough for an AUC within 0.02
COLUMNS = {"background": slice(0, 16), "colour statistics": slice(16, 28), "file size": slice(28, None)}


def surface_traits(image: Image, face: Face) -> Floats:
    """Measure the top corners' colours and texture, and then the whole image's colours."""
    side = max(min(image.shape[:2]) // CORNER, 1)
    traits = []
    for corner in (image[:side, :side], image[:side, -side:]):
        texture = cv2.Laplacian(cv2.cvtColor(corner, cv2.COLOR_RGB2GRAY), cv2.CV_32F)
        traits += [*cv2.meanStdDev(corner), *cv2.meanStdDev(np.abs(texture))]
    sample = np.ascontiguousarray(image[::4, ::4])
    traits += [*cv2.meanStdDev(sample), *cv2.meanStdDev(cv2.cvtColor(sample, cv2.COLOR_RGB2YCrCb))]
    return np.concatenate(traits).ravel()


def audit(manifest: pd.DataFrame, traits: Mapping[str, Floats], sizes: Mapping[str, int]) -> dict[str, dict[str, Any]]:
    """Test, for each type of morph, whether each kind of trait tells it from bona fides. `sizes` are by image id.

    A type has its counts, and either `not_audited` with the cause, or each trait's AUC and the traits that are `leaks`.
    """
    rows = manifest.set_index("id")
    # Whoever gave the background must not be on both sides of a fold.
    owners = rows["background"].map(rows["identity"]).fillna(rows["identity"]).fillna(rows.index.to_series())
    trials = single_image_trials(manifest)
    methods = trials["type"][trials["label"] == "morph"].unique()
    trials = trials[trials["image_id"].isin(traits.keys())]
    critical = NormalDist().inv_cdf(1 - FALSE_ALARMS / (len(COLUMNS) * max(len(methods), 1)))
    found: dict[str, dict[str, Any]] = {}
    for method in methods:
        shown = without_lone_controls(trials[(trials["label"] == "bonafide") | (trials["type"] == method)])
        shown = shown.sample(frac=1, random_state=0).groupby("label").head(MAX_IMAGES)
        ids, is_morph = shown["image_id"], (shown["label"] == "morph").to_numpy()
        people = pd.factorize(ids.map(owners))[0]
        found[method] = {"bonafide": int((~is_morph).sum()), "morph": int(is_morph.sum())}
        noun, fewest = min(
            ("morphs", len(set(people[is_morph]))), ("bona fides", len(set(people[~is_morph]))), key=lambda one: one[1]
        )
        if fewest < MIN_PEOPLE:
            cause = f"its {noun} have the backgrounds of {wording.people(fewest)}, and the test needs {MIN_PEOPLE}"
            found[method]["not_audited"] = cause
            continue
        values = np.array([[*traits[key], sizes[key]] for key in ids])
        tests = {name: _test(values[:, columns], is_morph, people) for name, columns in COLUMNS.items()}
        chance = {name: min(0.5 + critical * error, 1.0) for name, (_, error) in tests.items()}
        found[method] |= {name: auc for name, (auc, _) in tests.items()} | {"chance": chance}
        found[method]["leaks"] = [name for name, (auc, _) in tests.items() if auc > max(chance[name], LEAK)]
    return found


def _test(values: Floats, is_morph: np.ndarray, people: np.ndarray) -> tuple[float, float]:
    """Return a random forest's AUC on people whom it was not fitted on, and that AUC's standard error under chance."""
    from scipy.stats import rankdata  # these three are slow to import
    from sklearn.ensemble import RandomForestClassifier
    from sklearn.model_selection import StratifiedGroupKFold

    # Each image's term in the Mann-Whitney statistic of its fold, and its share of that statistic's variance.
    terms, weights, pairs = np.zeros(len(values)), np.zeros(len(values)), 0
    for train, test in StratifiedGroupKFold(FOLDS).split(values, is_morph, people):
        if np.ptp(values[train], axis=0).any():
            forest = RandomForestClassifier(40, min_samples_leaf=5, class_weight="balanced", random_state=0)
            ranks = rankdata(forest.fit(values[train], is_morph[train]).predict_proba(values[test])[:, -1])
            terms[test] = (is_morph[test] - is_morph[test].mean()) * (ranks - ranks.mean())
        morphs = is_morph[test].sum()
        pairs += morphs * (len(test) - morphs)
        weights[test] = morphs * (len(test) - morphs) * (len(test) + 1) / 12 / len(test)
    by_person = np.bincount(people, terms)
    variance = max(weights.sum(), by_person.var(ddof=1) * len(by_person))
    # Each fold is also in the other folds' training data, which can double the variance.
    return float(0.5 + terms.sum() / pairs), float(np.sqrt(2 * variance) / pairs)
