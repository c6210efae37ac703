"""What workers run. Each job takes the worker's toolkit first, and leaves its result in a folder."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from synmorph.detectors.detector import Detector, Diverged, Examples, Inputs, decide_all, dev_rates, embed_all
from synmorph.detectors.model import WEIGHTS, load_model, pack
from synmorph.detectors.training.inputs import Located, write_part
from synmorph.io.folder import Folder
from synmorph.io.settings import Section
from synmorph.toolkit import Toolkit

RESULT = "result.json"
SHOWN = 500  # trials of a test set whose vectors are kept, for t-SNE


@dataclass(frozen=True)
class DetectorSpec:
    """A detector without its toolkit, which cannot cross the network."""

    kind: type[Detector]
    settings: Section

    @classmethod
    def of(cls, detector: Detector) -> Self:
        return cls(type(detector), detector.settings)

    def build(self, toolkit: Toolkit) -> Detector:
        return self.kind(toolkit, self.settings)


def encode(
    toolkit: Toolkit, spec: DetectorSpec, dataset: Folder, cache: Folder, trials: Mapping[str, Sequence[Located]]
) -> None:
    write_part(spec.build(toolkit), dataset, cache, trials)


def fit(toolkit: Toolkit, spec: DetectorSpec, train: Examples, dev: Examples, seed: int, scratch: Folder) -> None:
    """Leaves the weights in `scratch`, and then RESULT: the `history` and `dev`'s rates, or an `error`."""
    detector = spec.build(toolkit)
    train, dev = detector.synthesise_training_data(train, dev, seed, scratch)
    result: dict[str, Any]
    try:
        arrays, history = detector.fit(train, dev, seed, scratch)
    except Diverged as error:
        result = {"error": str(error)}
    else:
        detector.load(arrays)
        scores = decide_all(detector, embed_all(detector, dev.inputs))
        result = {"dev": dev_rates(scores, dev.is_morph), "history": history, "device": toolkit.device}
        scratch.write(WEIGHTS, pack(arrays))
    scratch.write(RESULT, json.dumps(result).encode())


def score(toolkit: Toolkit, model: Folder, inputs: Inputs, name: str) -> None:
    """Leaves in the model's folder the `scores`, and the `vectors` of some `rows`."""
    detector = load_model(model, toolkit, trusted=True).detector
    vectors = embed_all(detector, inputs)
    rows = np.unique(np.linspace(0, len(vectors) - 1, SHOWN).astype(int))
    found = {"scores": decide_all(detector, vectors), "rows": rows, "vectors": vectors[rows].astype(np.float32)}
    model.write(name, pack(found))
