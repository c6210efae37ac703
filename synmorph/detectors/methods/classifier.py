"""The two end-to-end binary classifiers of SynMorph, from the SYN-MAD 2022 competition.

Their authors published neither code nor weights, so only the architectures are theirs.
"""

from typing import Annotated

from pydantic import Field
from scipy.special import expit
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from synmorph.arrays import Floats
from synmorph.detectors.methods.network import NetworkDetector
from synmorph.detectors.networks.settings import NetworkSettings


def cross_entropy(outputs: Tensor, classes: Tensor) -> Tensor:
    """Return the binary cross-entropy, with the first output as the logit of being a morph."""
    return binary_cross_entropy_with_logits(outputs[:, 0], (classes > 0).float())


class Classifier(NetworkDetector):
    outputs = 1

    def loss(self, outputs: Tensor, classes: Tensor) -> Tensor:
        return cross_entropy(outputs, classes)

    def decide(self, vectors: Floats) -> Floats:
        return expit(vectors[:, 0])


class MorphHRNet(Classifier):
    class Settings(NetworkSettings):
        backbone: str = "hrnet_w18.ms_aug_in1k"
        size: Annotated[int, Field(ge=32, le=1024, multiple_of=32)] = 256


class Xception(Classifier):
    class Settings(NetworkSettings):
        backbone: str = "legacy_xception.tf_in1k"
        size: Annotated[int, Field(ge=32, le=1024)] = 299
