"""Tell which of a second detector's boxes belong to a face that is already known."""

from torch import Tensor
from torchvision.ops import box_iou

from synmorph.arrays import Floats

MIN_OVERLAP = 0.3
"""This is an intersection over union. A detector's box takes in the forehead, so even the right one is far from 1."""


def on_face(boxes: Tensor, face_box: Floats) -> Tensor:
    """Say which of the (N, 4) boxes lie on the face. Boxes are given as left, top, right and bottom."""
    return box_iou(boxes, boxes.new_tensor(face_box)[None])[:, 0] > MIN_OVERLAP
