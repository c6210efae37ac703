"""The Siamese detector of arXiv 2403.09380: semi-hard triplets, and the distance to a template of bona fides."""

from typing import Literal

import numpy as np
from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt
from torch import Tensor

from synmorph.arrays import Floats
from synmorph.detectors.detector import Arrays, Examples
from synmorph.detectors.methods.classifier import cross_entropy
from synmorph.detectors.methods.network import NetworkDetector
from synmorph.detectors.networks.settings import NetworkSettings
from synmorph.faces.aligned_crop import Zoom
from synmorph.recognition.protocol import distance, unit
from synmorph.runtime.seeds import derive_rng


class Siamese(NetworkDetector):
    class Settings(NetworkSettings):
        backbone: str = "efficientnet_b0.ra_in1k"
        zoom: Zoom = 2
        detail: NonNegativeFloat = 2
        classes: Literal["binary", "tools"] = "binary"
        """With `tools`, each morphing tool is a class of its own."""
        margin: PositiveFloat = 0.2
        guide: NonNegativeFloat = 1
        """The weight of a cross-entropy on the embedding's first dimension. The paper has none.

        Semi-hard triplets are those already in the right order, so alone they need many epochs to find the classes.
        """
        dimensions: PositiveInt = 128
        template: PositiveInt = 4
        """How many bona fide training images, drawn at random, make the template. Only their embeddings are stored."""

    @property
    def outputs(self) -> int:
        return self.settings.dimensions

    def loss(self, outputs: Tensor, classes: Tensor) -> Tensor:
        from pytorch_metric_learning import losses, miners  # slow to import, and scoring does without

        labels, margin = classes if self.settings.classes == "tools" else classes.sign(), self.settings.margin
        triplets = miners.TripletMarginMiner(margin, "semihard")(outputs, labels)
        loss = losses.TripletMarginLoss(margin)(outputs, labels, triplets)
        return loss + self.settings.guide * cross_entropy(outputs, classes)

    def reference_arrays(self, train: Examples, seed: int) -> Arrays:
        rows, shares = train.by_label[0]
        chosen = derive_rng(seed, "template").choice(rows, min(self.settings.template, len(rows)), False, shares)
        return {"template": self.embed(train.inputs[chosen])}

    def embed(self, inputs: np.ndarray) -> Floats:
        return unit(super().embed(inputs))

    def decide(self, vectors: Floats) -> Floats:
        """Return half the mean distance to the template, since unit vectors lie at most 2 apart."""
        return (distance(vectors[:, None], self.arrays["template"], "euclidean").mean(1) / 2).clip(0, 1)
