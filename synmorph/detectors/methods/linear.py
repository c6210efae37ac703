"""Logistic regression, stored as plain arrays."""

import numpy as np

from synmorph.arrays import Floats
from synmorph.detectors.detector import Arrays


def fit_linear(vectors: Floats, is_morph: np.ndarray, penalty: float) -> Arrays:
    """Fit a logistic regression. `penalty` weighs the standardised weights' L2 norm against the mean loss."""
    from sklearn.linear_model import LogisticRegression

    vectors = vectors.astype(float)
    mean, deviation = vectors.mean(0), vectors.std(0) + 1e-9
    shrunk = LogisticRegression(C=1 / (penalty * len(vectors)), class_weight="balanced")
    normal = shrunk.fit((vectors - mean) / deviation, is_morph).coef_[0] / deviation
    # The penalty also draws every score towards one half. A second fit spreads them again.
    spread = LogisticRegression(class_weight="balanced").fit(((vectors - mean) @ normal)[:, None], is_morph)
    normal = normal * spread.coef_[0]
    return {"normal": normal, "intercept": spread.intercept_ - mean @ normal}


def linear_scores(vectors: Floats, arrays: Arrays) -> Floats:
    """Return the sigmoid of each logit, through tanh so that it cannot overflow."""
    return (1 + np.tanh((vectors @ arrays["normal"] + arrays["intercept"]) / 2)) / 2
