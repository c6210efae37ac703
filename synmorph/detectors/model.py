"""A trained detector as a folder: `model.json`, `weights.safetensors` and a card. Nothing in it is ever run."""

import hashlib
import json
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from pydantic import BaseModel, ConfigDict, ValidationError

from synmorph.arrays import Floats
from synmorph.detectors.detector import DETECTORS, Arrays, Detector, make_detector
from synmorph.errors import SynmorphError
from synmorph.faces import locator
from synmorph.faces.face import FaceImage
from synmorph.io.folder import Folder
from synmorph.io.settings import Share
from synmorph.recognition.catalogue import RECOGNISERS
from synmorph.toolkit import Toolkit
from synmorph.version import VERSION
from synmorph.weights import store

FORMAT = 1
INFO, WEIGHTS, CARD = "model.json", "weights.safetensors", "README.md"
SHIPPED = {
    False: Path(__file__).parent / "shipped" / "single",
    True: Path(__file__).parent / "shipped" / "differential",
}
"""By whether they are differential."""
TRUST = "SYNMORPH_TRUSTED_RECOGNISER"

Location = str | os.PathLike[str] | Folder


class ModelInfo(BaseModel):
    """What `model.json` holds. Unknown keys are passed over, so that a format can gain some."""

    model_config = ConfigDict(frozen=True, use_attribute_docstrings=True)

    format: int
    synmorph: str
    detector: str
    differential: bool
    settings: dict[str, Any]
    """In full, so that no later default changes a stored model."""
    threshold: Share
    """A score at or over this means morph."""
    encoding: str
    models: tuple[str, ...]
    """The store's files that scoring needs."""
    weights_sha256: str
    training: dict[str, Any] = {}

    @property
    def name(self) -> str:
        """The detector, with a hash of all that decides its answers."""
        decisive = json.dumps([self.settings, self.threshold, self.encoding], sort_keys=True)
        return f"{self.detector}@{store.joint_fingerprint(self.weights_sha256, decisive)[:8]}"


@dataclass(frozen=True)
class Model:
    """Not safe to share between threads."""

    name: str
    differential: bool
    threshold: float
    models: tuple[str, ...]
    detector: Detector

    def prepare(self, image: FaceImage, probe: FaceImage | None = None) -> Any:
        """The work on one trial. A single-image detector passes over the probe."""
        return self.detector.prepare_to_score(image, probe)

    def score(self, prepared: Sequence[Any]) -> Floats:
        """From 0 to 1, whatever else is in the batch. Higher means morph."""
        detector = self.detector
        return detector.decide(detector.embed(detector.encode(prepared))) if len(prepared) else np.empty(0)


def read_model_info(location: Location) -> ModelInfo:
    """Check a model's folder, without importing torch."""
    return _read(locate(location))[0]


def load_model(location: Location, toolkit: Toolkit, trusted: bool = False) -> Model:
    """Only a `trusted` model may name a recogniser that is Python code."""
    folder = locate(location)
    info, weights = _read(folder)
    if not trusted:
        _refuse_code(folder, str(info.settings.get("recogniser", "")))
    detector = make_detector(info.detector, info.settings, toolkit)
    if detector.encoding != info.encoding:
        raise SynmorphError(f"{folder} was trained with another file for its recogniser. Restore that, or train again.")
    try:
        detector.load(safetensors.numpy.load(weights))
    except (safetensors.SafetensorError, RuntimeError, KeyError) as error:
        raise SynmorphError(f"The weights in {folder} do not fit its settings: {str(error)[:300]}") from error
    return Model(info.name, info.differential, info.threshold, info.models, detector)


def save_model(
    folder: Folder, name: str, detector: Detector, arrays: Arrays, threshold: float, training: dict[str, Any]
) -> ModelInfo:
    weights = pack(arrays)
    info = ModelInfo(
        format=FORMAT,
        synmorph=VERSION,
        detector=name,
        differential=detector.differential,
        settings=detector.settings.model_dump(mode="json"),
        threshold=min(threshold, 1),
        encoding=detector.encoding,
        models=(*locator.MODELS, *detector.models),
        weights_sha256=hashlib.sha256(weights).hexdigest(),
        training=training,
    )
    return _write(folder, info, weights)


def with_threshold(location: Location, out: Folder, threshold: float, record: dict[str, Any]) -> ModelInfo:
    """A copy of a model. `record` says where its new threshold comes from."""
    info, weights = _read(locate(location))
    changes = {"threshold": threshold, "training": info.training | {"threshold_set_on": record}}
    return _write(out, info.model_copy(update=changes), weights)


def locate(location: Location) -> Folder:
    """`shipped:single` and `shipped:differential` name the models in the package."""
    return Folder({f"shipped:{folder.name}": folder for folder in SHIPPED.values()}.get(str(location), str(location)))


def _write(folder: Folder, info: ModelInfo, weights: bytes) -> ModelInfo:
    """`model.json` comes last: a folder that has it is complete."""
    from synmorph.detectors.card import model_card

    folder.write(WEIGHTS, weights)
    folder.write(CARD, model_card(info).encode())
    folder.write(INFO, info.model_dump_json(indent=2).encode())
    return info


def pack(arrays: Arrays) -> bytes:
    """safetensors takes an array's memory as it lies, whatever its strides."""
    return safetensors.numpy.save({key: np.require(array, requirements="C") for key, array in arrays.items()})


def _read(folder: Folder) -> tuple[ModelInfo, bytes]:
    if absent := [name for name in (INFO, WEIGHTS) if not folder.exists(name)]:
        raise SynmorphError(f"{folder} is not a trained model: it has no {absent[0]}. `synmorph train` makes one.")
    try:
        document = json.loads(folder.read(INFO))
        if document["format"] > FORMAT:
            raise SynmorphError(f"{folder} has model format {document['format']}, which needs a newer synmorph.")
        info = ModelInfo.model_validate(document)
    except ValidationError as error:
        keys = ", ".join(str(problem["loc"][0]) for problem in error.errors())
        raise SynmorphError(f"{folder}/{INFO} is damaged: it has no valid {keys}.") from None
    except (ValueError, KeyError, TypeError):
        raise SynmorphError(f"{folder}/{INFO} is damaged, or is not a synmorph model's.") from None
    DETECTORS[info.detector]
    weights = folder.read(WEIGHTS)
    if hashlib.sha256(weights).hexdigest() != info.weights_sha256:
        raise SynmorphError(f"{folder}/{WEIGHTS} is damaged: it does not match its SHA-256 in {INFO}.")
    return info, weights


def _refuse_code(folder: Folder, recogniser: str) -> None:
    if recogniser not in ("", *RECOGNISERS, os.environ.get(TRUST)) and not recogniser.endswith(".onnx"):
        raise SynmorphError(
            f"{folder} names the recogniser {recogniser}, which would run that Python code. "
            f"If you trust it, set {TRUST}={recogniser}."
        )
