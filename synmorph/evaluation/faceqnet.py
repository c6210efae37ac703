"""FaceQnet v1 (Hernandez-Ortega et al., arXiv 2006.03298): how useful a face image is for recognition."""

from collections.abc import Sequence

import cv2
import numpy as np
import torch
from torch import nn

from synmorph.arrays import Floats, Image
from synmorph.faces import mtcnn
from synmorph.faces.face import Face
from synmorph.weights import store
from synmorph.weights.checkpoint import frozen
from synmorph.weights.keras_graph import read_keras

MODELS = ("faceqnet", *mtcnn.MODELS)
SIZE = 224


class FaceQnet:
    def __init__(self, graph: nn.Module, detector: mtcnn.MTCNN) -> None:
        self.graph, self.detector = graph, detector
        self.fingerprint = store.joint_fingerprint(store.fingerprint("faceqnet"), detector.fingerprint)

    def crop(self, image: Image, face: Face) -> Image:
        return cv2.resize(self.detector.cut(image, face), (SIZE, SIZE))

    @torch.inference_mode()
    def score(self, crops: Sequence[Image]) -> Floats:
        """Return a score for each crop, from 0 for the worst quality to 1 for the best."""
        bgr = torch.from_numpy(np.stack(crops)).to(next(self.graph.parameters()).device).flip(-1).float()
        return self.graph(bgr).reshape(len(crops)).clamp(0, 1).cpu().numpy()


def load(device: str = "cpu") -> FaceQnet:
    store.require(MODELS)
    with store.reading("faceqnet") as file:
        graph = read_keras(file)
    return FaceQnet(frozen(graph, device), mtcnn.load(device))
