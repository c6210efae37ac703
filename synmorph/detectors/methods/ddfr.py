"""Differential deep face representations (Scherhag et al., TIFS 2020): an SVM on the embeddings' difference."""

from typing import Annotated, Literal

import numpy as np
from pydantic import Field, PositiveFloat
from scipy.special import expit

from synmorph.arrays import Floats
from synmorph.detectors.detector import Arrays, Examples, History
from synmorph.detectors.methods.distance import Distance, DistanceSettings
from synmorph.io.folder import Folder
from synmorph.recognition.protocol import distance_matrix, unit
from synmorph.runtime.seeds import derive_rng


class DdfrSettings(DistanceSettings):
    kernel: Literal["rbf", "linear"] = "rbf"
    """SynMorph uses the linear kernel, which cannot see how long a difference is."""
    c: PositiveFloat = 1
    max_trials: Annotated[int, Field(ge=100)] = 20_000
    """The most trials to fit on, half from each class. An SVM's time grows faster than the square of this."""


class Ddfr(Distance):
    Settings = DdfrSettings
    learns = True

    def fit(self, train: Examples, dev: Examples, seed: int, scratch: Folder) -> tuple[Arrays, History]:
        from sklearn.svm import SVC

        rows = train.sample(derive_rng(seed, "ddfr"), self.settings.max_trials)
        is_morph, weights = train.is_morph[rows], train.weights[rows]
        weights = weights / np.where(is_morph, weights[is_morph].sum(), weights[~is_morph].sum())
        differences = self.embed(train.inputs[rows])
        gamma = 1 / max(differences.var() * differences.shape[1], 1e-12)
        svm = SVC(kernel=self.settings.kernel, C=self.settings.c, gamma=gamma)
        svm.fit(differences, is_morph, weights / weights.mean())
        if self.settings.kernel == "linear":
            return {"normal": svm.coef_[0], "intercept": svm.intercept_}, []
        kernel = {"support": svm.support_vectors_, "duals": svm.dual_coef_[0], "gamma": np.array([gamma])}
        return kernel | {"intercept": svm.intercept_}, []

    def embed(self, inputs: Floats) -> Floats:
        embeddings = unit(inputs.astype(float))
        return embeddings[:, 1] - embeddings[:, 0]

    def decide(self, vectors: Floats) -> Floats:
        svm = self.arrays
        if self.settings.kernel == "linear":
            return expit(vectors @ svm["normal"] + svm["intercept"])
        kernel = np.exp(-svm["gamma"] * distance_matrix(vectors, svm["support"], "euclidean") ** 2)
        return expit(kernel @ svm["duals"] + svm["intercept"])
