"""Fit a generator's directions by ridge regression from W to what its rendered samples show."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from synmorph.arrays import Floats, Image
from synmorph.errors import FailureToAcquire, SynmorphError
from synmorph.faces.attributes import Portrait
from synmorph.faces.locator import FaceLocator
from synmorph.faces.pose import PoseEstimator
from synmorph.generators.directions import Directions
from synmorph.runtime.seeds import derive_rng, derive_seed

if TYPE_CHECKING:
    from synmorph.generators.generator import Generator

SHIPPED_LABELS = Path(__file__).with_name("ffhq_labels.csv")
LABELLED = ("age", "gender", "headwear", "company")
"""These need labels. Age is in years, gender runs from -1 (female) to 1 (male), and the others are 0 or 1."""
TRUNCATION = 0.8
PRIOR_SAMPLES = 50_000
COMPONENTS = 55
MIN_SAMPLES = 20


def prior(generator: "Generator") -> tuple[Floats, Floats, Floats]:
    """Return the mapping network's fingerprint, and the mean and principal components of W."""
    w = generator.sample(derive_rng("prior"), PRIOR_SAMPLES)
    variances, axes = np.linalg.eigh(np.cov(w.T))
    components = (axes * np.sqrt(variances.clip(0))).T[::-1][:COMPONENTS]
    return generator.mapping_fingerprint(), w.mean(0), components.astype(np.float32)


def render_samples(generator: "Generator", mean: Floats, numbers: Sequence[int]) -> tuple[Floats, list[Image]]:
    """Return latents and their images. A number always gives the same face, so that its labels stay valid."""
    drawn = np.vstack([generator.sample(derive_rng("calibration", number), 1) for number in numbers])
    w = mean + TRUNCATION * (drawn - mean)
    return w, generator.render(w, [derive_seed("calibration", "noise", number) for number in numbers])


def measure(image: Image, detector: FaceLocator, pose_of: PoseEstimator) -> dict[str, float]:
    """Return the attributes that can be measured on an image, or none if it shows no single face."""
    try:
        face = detector.find(image)
        pose = pose_of(image, face)
    except FailureToAcquire:
        return {}
    portrait = Portrait(image, face)
    return {
        "yaw": pose.yaw,
        "pitch": pose.pitch,
        "light": portrait.side_light,
        "smile": portrait.smile,
        "glasses": float(np.log(portrait.bridge_edge + 0.5)),
        "clutter": portrait.clutter,
        "backdrop": portrait.backdrop,
        "redness": float(portrait.skin[1]),
        "yellowness": float(portrait.skin[2]),
        "blur": -float(np.log(portrait.sharpness + 0.5)),
    }


def fit(space: tuple[Floats, Floats, Floats], w: Floats, labels: pd.DataFrame) -> tuple[Directions, pd.DataFrame]:
    """Return the directions and their leave-one-out R². `labels` has a row for each latent, with NaN if unknown."""
    from sklearn.linear_model import RidgeCV

    mapped_probe, mean, components = space
    fits, quality = [], []
    for name, values in labels.items():
        known = values.notna().to_numpy()
        if known.sum() < MIN_SAMPLES:
            raise SynmorphError(f"Only {known.sum()} samples have a value for {name}; a direction needs {MIN_SAMPLES}.")
        fits.append(RidgeCV(alphas=np.logspace(1, 4, 13)).fit(w[known] - mean, values[known]))
        quality.append((name, int(known.sum()), 1 + fits[-1].best_score_ / max(values.var(), 1e-12)))
    normals, offsets = np.stack([f.coef_ for f in fits]), np.array([f.intercept_ for f in fits])
    directions = Directions(mapped_probe, mean, components, np.array(list(labels)), normals, offsets)
    return directions, pd.DataFrame(quality, columns=["attribute", "samples", "r2"])
