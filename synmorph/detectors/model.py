"""Read, load and save a model: a detector with its weights and its threshold.

A model's folder holds `model.json`, `weights.safetensors` and a card. An ONNX file or a Python class can stand
wherever a folder does. No code runs unless the user has named it.
"""

import hashlib
import json
import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from pydantic import ValidationError

from synmorph.arrays import Floats
from synmorph.detectors.card import model_card
from synmorph.detectors.catalogue import DETECTORS, adapted_class, configure
from synmorph.detectors.detector import Arrays, Detector, pack
from synmorph.detectors.info import FORMAT, TRUST, TRUST_DETECTOR, ModelInfo
from synmorph.detectors.user_code import UserCode, is_class_name
from synmorph.errors import SynmorphError
from synmorph.faces import locator
from synmorph.faces.face import FaceImage
from synmorph.io.folder import Folder
from synmorph.recognition.catalogue import RECOGNISERS
from synmorph.toolkit import Toolkit
from synmorph.version import VERSION

INFO, WEIGHTS, CARD = "model.json", "weights.safetensors", "README.md"
ONNX = "onnx"
SHIPPED = {
    False: Path(__file__).parent / "shipped" / "single",
    True: Path(__file__).parent / "shipped" / "differential",
}
"""The folders of the models in the package, by whether they are differential."""
_SHIPPED_NAMES = {f"shipped:{folder.name}": folder for folder in SHIPPED.values()}


@dataclass(frozen=True)
class Model:
    """A detector that is ready to score. It is not safe to share between threads."""

    name: str
    differential: bool
    threshold: float
    models: tuple[str, ...]
    detector: Detector

    def prepare(self, image: FaceImage, probe: FaceImage | None = None) -> Any:
        """Return the small part of one trial that `score` takes. A single-image detector ignores the probe."""
        return self.detector.prepare_to_score(image, probe)

    def score(self, prepared: Sequence[Any]) -> Floats:
        """Return a score from 0 to 1 for each trial, whatever else is in the batch. Higher means morph."""
        detector = self.detector
        return detector.decide(detector.embed(detector.encode(prepared))) if len(prepared) else np.empty(0)


@dataclass(frozen=True)
class PortableModel:
    """A model in memory, which a worker can load without seeing the files or the module that it came from."""

    name: str
    source: str = field(compare=False)
    info: ModelInfo = field(compare=False)
    weights: bytes = field(compare=False, repr=False)
    code: UserCode | None = None

    def __str__(self) -> str:
        return self.source


Location = str | os.PathLike[str] | Folder | PortableModel
"""A model's folder, `shipped:single`, `shipped:differential`, an ONNX file, or `package.module:Class`."""


def read_model_info(location: Location) -> ModelInfo:
    """Check a model and describe it. For a folder, this imports no torch and runs no code."""
    return _read(location).info


def portable_model(location: Location, trusted: bool = False) -> PortableModel:
    """Read a model, with the source of any class that it needs, so that it can be sent to workers.

    A folder that names Python code is refused, unless the caller knows it to be `trusted` or the user has named that
    code in an environment variable.
    """
    model = _read(location)
    if isinstance(location, PortableModel) or model.code:
        return model
    if not trusted:
        _refuse_code(model)
    if not is_class_name(model.info.detector):
        return model
    code = UserCode.find(model.info.detector)
    info = model.info.model_copy(update={"code_sha256": code.sha256})  # the class may have changed since it was stored
    return PortableModel(info.name, model.source, info, model.weights, code)


def load_model(location: Location, toolkit: Toolkit, trusted: bool = False) -> Model:
    """Make a model ready to score on the toolkit's device. `trusted` is as for `portable_model`."""
    model = portable_model(location, trusted)
    info, kind = model.info, _detector_class(model)
    detector = configure(kind, {**kind.former_defaults, **info.settings}, toolkit)
    if detector.encoding != info.encoding:
        changed = f"another version of {info.detector}" if model.code else "another file for its recogniser"
        raise SynmorphError(f"{model} was trained with {changed}. Restore that, or train again.")
    try:
        detector.load(safetensors.numpy.load(model.weights))
    except (safetensors.SafetensorError, RuntimeError, KeyError) as error:
        raise SynmorphError(f"The weights in {model} do not fit its settings: {str(error)[:300]}") from error
    return Model(info.name, info.differential, info.threshold, info.models, detector)


def save_model(
    folder: Folder, name: str, detector: Detector, arrays: Arrays, threshold: float, training: dict[str, Any]
) -> ModelInfo:
    """Write a model's folder. `training` is the record of how it was made."""
    weights = pack(arrays)
    return _write(folder, _describe(name, detector, weights, min(threshold, 1), training), weights)


def with_threshold(
    location: Location, out: Folder, threshold: float, record: dict[str, Any], error_rates: Sequence[str] = ()
) -> ModelInfo:
    """Write a copy of a model with a new threshold. `record` says where that comes from.

    `error_rates` replace the model's own, which held at the old threshold.
    """
    model = _read(location)
    training = model.info.training | {"threshold_set_on": record}
    changes = {"threshold": threshold, "training": training, "error_rates": tuple(error_rates)}
    return _write(out, model.info.model_copy(update=changes), model.weights)


def absolute_location(location: Location) -> str:
    """Return a name that means the same model in any working folder."""
    return str(location) if str(location) in _SHIPPED_NAMES or _names_class(location) else locate(location).location


def locate(location: Location) -> Folder:
    """Return a model's folder. `shipped:single` and `shipped:differential` name the models in the package."""
    return Folder(_SHIPPED_NAMES.get(str(location), str(location)))


def _names_class(location: Location) -> bool:
    """A folder with such a name wins, so that no code runs by accident."""
    name = str(location)
    return is_class_name(name) and not name.startswith("shipped:") and not Path(name).exists() and not _names_onnx(name)


def _names_onnx(location: str) -> bool:
    path = location.partition("?")[0] if "://" in location else location
    return path.lower().endswith(".onnx") and not Path(path).is_dir()


def _read(location: Location) -> PortableModel:
    if isinstance(location, PortableModel):
        return location
    if _names_class(location):
        code = UserCode.find(str(location))
        detector = configure(adapted_class(code), {}, Toolkit())
        threshold = getattr(code.resolve(), "threshold", 0.5)
        return _describe_untrained(code.name, code.name, detector, detector.initial_arrays(), threshold)
    if _names_onnx(source := locate(location).location):
        from synmorph.detectors.external.onnx_file import read_onnx  # it imports torch

        return _describe_untrained(source, ONNX, *read_onnx(source))
    return _read_folder(locate(location))


def _describe_untrained(source: str, name: str, detector: Detector, arrays: Arrays, threshold: Any) -> PortableModel:
    if not isinstance(threshold, int | float) or not 0 <= threshold <= 1:
        raise SynmorphError(f"The threshold of {source} must be a number from 0 to 1, not {threshold!r}.")
    info = _describe(name, detector, weights := pack(arrays), threshold, {})
    return PortableModel(info.name, source, info, weights, detector.code)


def _describe(name: str, detector: Detector, weights: bytes, threshold: float, training: dict[str, Any]) -> ModelInfo:
    return ModelInfo(
        format=FORMAT,
        synmorph=VERSION,
        detector=name,
        differential=detector.differential,
        settings=detector.settings.model_dump(mode="json"),
        threshold=threshold,
        encoding=detector.encoding,
        models=(*locator.MODELS, *detector.models),
        weights_sha256=hashlib.sha256(weights).hexdigest(),
        code_sha256=detector.code.sha256 if detector.code else None,
        training=training,
    )


def _detector_class(model: PortableModel) -> type[Detector]:
    if model.info.detector == ONNX:
        from synmorph.detectors.external.onnx_file import OnnxDetector  # it imports torch

        return OnnxDetector
    return adapted_class(model.code) if model.code else DETECTORS.target(model.info.detector)


def _write(folder: Folder, info: ModelInfo, weights: bytes) -> ModelInfo:
    """`model.json` is written last, so a folder that has it is complete."""
    folder.write(WEIGHTS, weights)
    folder.write(CARD, model_card(info).encode())
    folder.write(INFO, info.model_dump_json(indent=2).encode())
    return info


def _read_folder(folder: Folder) -> PortableModel:
    if absent := [name for name in (INFO, WEIGHTS) if not folder.exists(name)]:
        raise SynmorphError(
            f"{folder} is not a trained model: it has no {absent[0]}. Name a folder from `synmorph train`, "
            f"{', '.join(_SHIPPED_NAMES)}, an ONNX file, or package.module:Class."
        )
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
    if info.detector != ONNX and not is_class_name(info.detector):
        DETECTORS[info.detector]
    weights = folder.read(WEIGHTS)
    if hashlib.sha256(weights).hexdigest() != info.weights_sha256:
        raise SynmorphError(f"{folder}/{WEIGHTS} is damaged: it does not match its SHA-256 in {INFO}.")
    return PortableModel(info.name, folder.location, info, weights)


def _refuse_code(model: PortableModel) -> None:
    detector, recogniser = model.info.detector, str(model.info.settings.get("recogniser", ""))
    is_code = recogniser not in ("", *RECOGNISERS) and not recogniser.endswith(".onnx")
    for noun, name, variable, runs in (
        ("detector", detector, TRUST_DETECTOR, is_class_name(detector)),
        ("recogniser", recogniser, TRUST, is_code),
    ):
        if runs and name not in os.environ.get(variable, "").split(","):
            raise SynmorphError(
                f"{model} names the {noun} {name}, which would run that Python code. "
                f"If you trust it, set {variable}={name}."
            )
