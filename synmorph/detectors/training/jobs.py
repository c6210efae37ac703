"""The jobs that workers run. Each takes the worker's toolkit first, and leaves its result in a folder."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from synmorph.detectors.catalogue import adapted_class, configure
from synmorph.detectors.detector import Detector, Diverged, Examples, Inputs, decide_all, dev_rates, embed_all, pack
from synmorph.detectors.model import WEIGHTS, PortableModel, load_model
from synmorph.detectors.training.inputs import Located, write_part
from synmorph.detectors.user_code import UserCode
from synmorph.io.folder import Folder
from synmorph.io.settings import Section
from synmorph.runtime.seeds import derive_rng
from synmorph.toolkit import Toolkit

RESULT = "result.json"
SHOWN = 500  # trials of a test set whose vectors are kept, for t-SNE


@dataclass(frozen=True)
class DetectorSpec:
    """An untrained detector in a form that can be sent to a worker, which adds its own toolkit."""

    kind: type[Detector] | UserCode
    settings: dict[str, Any]

    @classmethod
    def of(cls, detector: Detector, settings: Section | None = None) -> Self:
        return cls(detector.code or type(detector), (settings or detector.settings).model_dump())

    def build(self, toolkit: Toolkit) -> Detector:
        kind = adapted_class(self.kind) if isinstance(self.kind, UserCode) else self.kind
        return configure(kind, self.settings, toolkit)


def encode(
    toolkit: Toolkit, spec: DetectorSpec, dataset: Folder, cache: Folder, trials: Mapping[str, Sequence[Located]]
) -> None:
    """Compute the detector's inputs for some trials, and write them to `cache`."""
    write_part(spec.build(toolkit), dataset, cache, trials)


def fit(
    toolkit: Toolkit, spec: DetectorSpec, train: Examples, dev: Examples, seed: int, shuffle: bool, scratch: Folder
) -> None:
    """Train, and write into `scratch` the weights and then RESULT: the `history` and `dev`'s rates, or an `error`."""
    detector, given = spec.build(toolkit), train
    train, dev = detector.synthesise_training_data(train, dev, seed, scratch)
    result: dict[str, Any] = {} if train is given else {"simulated": True}
    if shuffle:  # only now, because a detector that makes its own examples also labels them
        rng = derive_rng(seed, "labels")
        train, dev = train.with_shuffled_labels(rng), dev.with_shuffled_labels(rng)
    try:
        arrays, history = detector.fit(train, dev, seed, scratch)
    except Diverged as error:
        result = {"error": str(error)}
    else:
        detector.load(arrays)
        scores = decide_all(detector, embed_all(detector, dev.inputs))
        result |= {"dev": dev_rates(scores, dev.is_morph), "history": history, "device": toolkit.device}
        scratch.write(WEIGHTS, pack(arrays))
    scratch.write(RESULT, json.dumps(result).encode())


def score(toolkit: Toolkit, model: Folder, inputs: Inputs, name: str, portable: PortableModel | None = None) -> None:
    """Write the `scores`, and the `vectors` of some `rows`, to the file `name` in the folder `model`.

    The model is `portable` if that is given. Otherwise it is the one that `train_models` left in the folder.
    """
    detector = load_model(portable or model, toolkit, trusted=True).detector
    vectors = embed_all(detector, inputs)
    rows = np.unique(np.linspace(0, len(vectors) - 1, SHOWN).astype(int))
    found = {"scores": decide_all(detector, vectors), "rows": rows, "vectors": vectors[rows].astype(np.float32)}
    model.write(name, pack(found))
