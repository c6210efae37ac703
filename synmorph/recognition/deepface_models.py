"""deepface's recognisers, through its own `represent`, on files that the store has fetched."""

import os
import tempfile
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import onnx

from synmorph.arrays import Floats, Image
from synmorph.errors import SynmorphError
from synmorph.faces.alignment import similarity_transform, warp_crop
from synmorph.faces.face import Face
from synmorph.recognition.onnx_session import open_session
from synmorph.recognition.protocol import Metric
from synmorph.runtime.devices import full_precision, in_batches
from synmorph.weights import store
from synmorph.weights.records import DEEPFACE_FILES

TEMPLATE = np.array([[0.317, 0.41], [0.683, 0.41], [0.5, 0.6], [0.339, 0.783], [0.661, 0.783]])
"""Where `Face.five_points` lie, on average, in the box of deepface's default detector, OpenCV's Haar cascade."""


class DeepFaceRecogniser:
    metric: Metric = "cosine"

    def __init__(self, model: str, record: str, device: str) -> None:
        self.model, self.device = model, device
        with _own_home() as weights, warnings.catch_warnings():
            from deepface import DeepFace, __version__  # silences all warnings, and makes its home folder

            with store.reading(record) as file:
                placed = place_weights(model, file, weights)
                client = _build(model)
            if model == "SFace":  # deepface's own session takes every core
                client.model = open_session(placed, device)
            elif model in DEEPFACE_FILES:
                client.model, client.device = client.model.to(device), device
        self.represent = DeepFace.represent
        self.size: int = max(client.input_shape)
        self.fingerprint = store.joint_fingerprint(f"deepface {__version__} {model}", store.fingerprint(record))

    def crop(self, image: Image, face: Face) -> Image:
        return warp_crop(image, similarity_transform(face.five_points, TEMPLATE * self.size), (self.size, self.size))

    def embed(self, crops: Sequence[Image]) -> Floats:
        def embed_some(some: Sequence[Image]) -> list[list[float]]:
            results = self.represent([crop[..., ::-1] for crop in some], self.model, detector_backend="skip")
            faces: Any = [results] if len(some) == 1 else results
            return [face["embedding"] for (face,) in faces]

        with full_precision():
            return np.array(in_batches(embed_some, crops, self.device, cpu_size=16, gpu_size=64), np.float32)


def place_weights(model: str, file: Path, folder: Path) -> Path:
    """Put the store's file where deepface looks for it. For SFace, the quantised file stands in for the full one."""
    if model != "SFace":
        (placed := folder / file.name).symlink_to(file)
        return placed
    # Quantisation left the original weights listed as inputs, which ONNX Runtime would demand.
    network = onnx.load(file)
    del network.graph.input[1:]
    onnx.save(network, placed := folder / "face_recognition_sface_2021dec.onnx")
    return placed


def _build(model: str) -> Any:
    from deepface.commons import backend_utils
    from deepface.modules import modeling

    if model in DEEPFACE_FILES and not backend_utils.is_pytorch():
        raise SynmorphError("deepface already runs on another back end. Set DEEPFACE_BACKEND_ENGINE=pytorch.")
    # deepface keeps one model per name, which may have come from another file.
    getattr(modeling, "cached_models", {}).get("facial_recognition", {}).pop(model, None)
    return modeling.build_model("facial_recognition", model)


@contextmanager
def _own_home() -> Iterator[Path]:
    """Yield a weights folder for deepface. A file there prevents its own download, which has no lock or check."""
    os.environ.setdefault("DEEPFACE_BACKEND_ENGINE", "pytorch")
    previous = os.environ.get("DEEPFACE_HOME")
    with tempfile.TemporaryDirectory() as home:
        weights = Path(home, ".deepface", "weights")
        weights.mkdir(parents=True)
        os.environ["DEEPFACE_HOME"] = home
        try:
            yield weights
        finally:
            del os.environ["DEEPFACE_HOME"]
            if previous is not None:
                os.environ["DEEPFACE_HOME"] = previous
