"""A user's detector as an ONNX file. A JSON file of the same name may say how it differs from the default interface."""

import json
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import onnx

from synmorph.arrays import Floats
from synmorph.detectors.detector import Arrays, TaskResources
from synmorph.detectors.external.interface import ExternalDetector, Interface
from synmorph.errors import SynmorphError
from synmorph.io.folder import Folder
from synmorph.io.settings import Share, validate
from synmorph.io.text import read_text
from synmorph.recognition.onnx_session import open_session
from synmorph.runtime.executor import Resource
from synmorph.toolkit import Toolkit

GRAPH = "graph"


class OnnxSettings(Interface):
    probe: bool | str = False
    """Whether the second input takes the probe, or the name of the input that does."""
    output_name: str | None = None
    """The output to read. By default the first."""


class Sidecar(OnnxSettings):
    threshold: Share = 0.5


class OnnxDetector(ExternalDetector):
    """Its one array is the graph with its weights, so it is stored and sent like any trained detector."""

    Settings = OnnxSettings
    learns = False
    resources = TaskResources(score=Resource.GPU_SHARE)

    def __init__(self, toolkit: Toolkit, settings: Any, title: str = "The ONNX detector") -> None:
        super().__init__(toolkit, settings)
        self.differential, self.title = bool(settings.probe), title

    def load(self, arrays: Arrays) -> None:
        try:
            self.session = open_session(arrays[GRAPH].tobytes(), self.toolkit.device)
        except Exception as error:  # ONNX Runtime's errors share no other base
            raise SynmorphError(f"{self.title} is not a model that ONNX Runtime can load: {error}") from error
        inputs = sorted(self.session.get_inputs(), key=lambda given: given.name == self.settings.probe)
        self.names = [given.name for given in inputs]
        shapes = {tuple(side if isinstance(side, int) else None for side in given.shape) for given in inputs}
        fits = len(inputs) == 1 + self.differential and {given.type for given in inputs} == {"tensor(float)"}
        match list(shapes):
            case [(batch, 3, height, width) | (batch, height, width, 3) as shape] if fits and height == width:
                self.batch, self.side, self.channels_first = batch, width, shape[1] == 3
            case _:
                raise SynmorphError(
                    f"{self.title} must take one float32 input of shape (N, 3, side, side), or two alike if its JSON "
                    f'file says "probe": true. It takes {", ".join(f"{one.type} {one.shape}" for one in inputs)}.'
                )
        if isinstance(self.settings.probe, str) and self.settings.probe not in self.names:
            raise SynmorphError(f"{self.title} has no input {self.settings.probe}, only {' and '.join(self.names)}.")

    def embed(self, inputs: np.ndarray) -> Floats:
        batch = self.batch or len(inputs)  # a graph with a fixed batch gets the last one padded
        padded = np.resize(inputs, (-(-len(inputs) // batch), batch, *inputs.shape[1:]))
        return np.concatenate([self.scores(self._run(part), batch) for part in padded])[: len(inputs), None]

    def _run(self, inputs: np.ndarray) -> np.ndarray:
        arrays = [faces if self.channels_first else faces.transpose(0, 2, 3, 1) for faces in self.arguments(inputs)]
        wanted = [self.settings.output_name or self.session.get_outputs()[0].name]
        try:
            return self.session.run(wanted, dict(zip(self.names, arrays, strict=True)))[0]
        except Exception as error:
            raise SynmorphError(f"{self.title} failed on faces of {self.settings.size} px: {error}") from error


def read_onnx(location: str) -> tuple[OnnxDetector, Arrays, float]:
    """Read a file, locally or on object storage, and try it out. Return the detector, its arrays and its threshold."""
    if "://" not in location:
        return _read_file(Path(location), location)
    path, mark, options = location.partition("?")
    address, _, name = path.rpartition("/")
    folder = Folder(address + mark + options)
    with tempfile.TemporaryDirectory() as copy:
        for part in filter(folder.exists, (name, f"{name}.data", Path(name).with_suffix(".json").name)):
            Path(copy, part).write_bytes(folder.read(part))
        return _read_file(Path(copy, name), location)


def _read_file(file: Path, title: str) -> tuple[OnnxDetector, Arrays, float]:
    if not file.is_file():
        raise SynmorphError(f"The model {title} is not a file.")
    sidecar = _read_sidecar(file.with_suffix(".json"))
    try:  # this takes in the weights that an exporter left in a file beside the graph
        arrays = {GRAPH: np.frombuffer(onnx.load(file, "protobuf").SerializeToString(), np.uint8)}
    except Exception as error:  # protobuf and onnx each raise their own
        raise SynmorphError(f"{title} cannot be read as an ONNX model: {error}") from error
    settings = sidecar.model_dump(exclude={"threshold"})
    detector = OnnxDetector(Toolkit(), validate(OnnxSettings, settings), title)
    detector.load(arrays)
    if "size" in sidecar.model_fields_set and detector.side not in (None, sidecar.size):
        raise SynmorphError(f"{title} takes faces of {detector.side} px, but its JSON file says {sidecar.size}.")
    detector.settings = validate(OnnxSettings, settings | {"size": detector.side or sidecar.size})
    detector.try_out()
    return detector, arrays, sidecar.threshold


def _read_sidecar(file: Path) -> Sidecar:
    try:
        document = json.loads(read_text(file, megabytes=1)) if file.exists() else {}
        if not isinstance(document, dict):
            raise ValueError("it does not hold an object")
        return validate(Sidecar, document)
    except (ValueError, SynmorphError) as error:
        fault = str(error).rstrip(".")
        raise SynmorphError(f"{file}: {fault}. It may set {', '.join(Sidecar.model_fields)}.") from None
