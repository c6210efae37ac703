"""A user's own recogniser as an ONNX file that takes crops on the ArcFace template."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal

import numpy as np
from pydantic import BaseModel, PositiveFloat, ValidationError

from synmorph.arrays import Floats, Image
from synmorph.errors import SynmorphError
from synmorph.faces.alignment import ARCFACE_TEMPLATE, similarity_transform, warp_crop
from synmorph.faces.face import Face
from synmorph.recognition.onnx_session import open_session
from synmorph.recognition.protocol import Metric
from synmorph.weights import store


class Sidecar(BaseModel, extra="forbid"):
    """`model.json` beside `model.onnx`. Mean and deviation apply to values of 0 to 255, in the model's colour order."""

    colour: Literal["rgb", "bgr"] = "rgb"
    mean: float | tuple[float, float, float] = 127.5
    deviation: PositiveFloat | tuple[PositiveFloat, PositiveFloat, PositiveFloat] = 127.5
    metric: Metric = "cosine"


class OnnxRecogniser:
    def __init__(self, file: Path, device: str) -> None:
        self.sidecar = _read_sidecar(file.with_suffix(".json"))
        self.metric = self.sidecar.metric
        self.fingerprint = store.joint_fingerprint(store.file_sha256(file), self.sidecar.model_dump_json())
        try:
            self.session = open_session(file, device)
        except Exception as error:  # ONNX Runtime's errors share no other base
            raise SynmorphError(f"{file} is not a model that ONNX Runtime can load: {error}") from error

        inputs = self.session.get_inputs()
        shape = [side if isinstance(side, int) else None for side in inputs[0].shape] if len(inputs) == 1 else []
        match shape:
            case [1 | None as batch, 3, height, width] | [1 | None as batch, height, width, 3] if (
                height == width and inputs[0].type == "tensor(float)"
            ):
                self.input, self.single, self.planar, self.size = (
                    inputs[0].name,
                    batch == 1,
                    shape[1] == 3,
                    width or 112,
                )
            case _:
                raise SynmorphError(
                    f"{file} must take one float32 input of shape (N, 3, side, side) or (N, side, side, 3), "
                    f"with N free or 1. It takes {', '.join(f'{given.type} {given.shape}' for given in inputs)}."
                )

    def crop(self, image: Image, face: Face) -> Image:
        transform = similarity_transform(face.five_points, ARCFACE_TEMPLATE * (self.size / 112))
        return warp_crop(image, transform, (self.size, self.size))

    def embed(self, crops: Sequence[Image]) -> Floats:
        pixels = np.stack(crops)[..., :: 1 if self.sidecar.colour == "rgb" else -1]
        batch = ((pixels - np.array(self.sidecar.mean)) / self.sidecar.deviation).astype(np.float32)
        batch = batch.transpose(0, 3, 1, 2) if self.planar else batch
        parts = np.split(batch, len(batch) if self.single else 1)
        outputs = [self.session.run(None, {self.input: np.ascontiguousarray(part)})[0] for part in parts]
        return np.concatenate(outputs, axis=None, dtype=np.float32).reshape(len(crops), -1)


def _read_sidecar(file: Path) -> Sidecar:
    try:
        return Sidecar.model_validate_json(file.read_bytes()) if file.exists() else Sidecar()
    except ValidationError as error:
        faults = "; ".join(f"{(fault['loc'] or ['the file'])[0]}: {fault['msg']}" for fault in error.errors())
        raise SynmorphError(f"{file} may set {', '.join(Sidecar.model_fields)}. {faults}.") from error
