"""InsightFace's ArcFace `w600k_r50`, run in torch from its ONNX file so that MIPGAN can differentiate it."""

from torch import Tensor, nn

from synmorph.arrays import Floats, Image
from synmorph.faces.alignment import ARCFACE_TEMPLATE, similarity_transform
from synmorph.faces.face import Face
from synmorph.recognition.network import RecognitionNetwork
from synmorph.weights import store
from synmorph.weights.checkpoint import frozen
from synmorph.weights.onnx_graph import read_onnx


class ArcFace(RecognitionNetwork):
    size = 112

    def __init__(self, graph: nn.Module, fingerprint: str) -> None:
        super().__init__()
        self.graph, self.fingerprint = graph, fingerprint

    def transform(self, image: Image, face: Face) -> Floats:
        return similarity_transform(face.five_points, ARCFACE_TEMPLATE)

    def forward(self, crops: Tensor) -> Tensor:
        return self.graph(crops / 127.5 - 1)


def load(device: str = "cpu") -> ArcFace:
    with store.reading("arcface") as file:
        graph = read_onnx(file)
    return frozen(ArcFace(graph, store.fingerprint("arcface")), device)
