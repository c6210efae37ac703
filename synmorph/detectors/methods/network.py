"""The base class of the detectors that train a network."""

from synmorph.detectors.detector import Arrays, Examples, History
from synmorph.detectors.networks.loop import TrainingLoop
from synmorph.detectors.networks.network import CropNetwork
from synmorph.io.folder import Folder


class NetworkDetector(CropNetwork):
    """A subclass gives its `Settings`, the number of `outputs`, the `loss`, and how to `decide`."""

    def fit(self, train: Examples, dev: Examples, seed: int, scratch: Folder) -> tuple[Arrays, History]:
        return TrainingLoop(self, train, dev, seed, scratch).run()
