"""Estimate the head's pose by fitting a generic 3D face to the landmarks."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from synmorph.arrays import Image
from synmorph.faces.face import Face
from synmorph.runtime.catalogue import Catalogue, Entry


class Pose(NamedTuple):
    """Angles in degrees. Positive ones turn the nose to the image's right, raise it, and tilt the head clockwise."""

    yaw: float
    pitch: float
    roll: float


PoseEstimator = Callable[[Image, Face], Pose]

POSE_ESTIMATORS: Catalogue[PoseEstimator] = Catalogue(
    "pose estimator",
    {
        "landmarks": Entry("synmorph.faces.pose:load"),
        "img2pose": Entry("synmorph.faces.img2pose:load", ("img2pose", "img2pose-mean", "img2pose-stddev")),
    },
)

# A level adult face in millimetres: x to the right, y down, z away from the camera. The mouth and the chin are
# left out, because expressions move them.
_MIDLINE = {27: (0, -3, -14), 28: (0, 9, -21), 29: (0, 21, -28), 30: (0, 34, -35), 33: (0, 47, -22)}
_PAIRS = {
    (0, 16): (72, 3, 62),
    (1, 15): (70, 22, 60),
    (2, 14): (67, 41, 57),
    (17, 26): (58, -12, 9),
    (21, 22): (12, -17, -14),
    (31, 35): (14, 43, -14),
    (36, 45): (44, 0, 6),
    (39, 42): (19, 1, 0),
}
MODEL = (
    _MIDLINE
    | {left: (-x, y, z) for (left, _), (x, y, z) in _PAIRS.items()}
    | {right: point for (_, right), point in _PAIRS.items()}
)
_INVERSE = np.linalg.pinv(np.subtract(list(MODEL.values()), np.mean(list(MODEL.values()), axis=0)))


def landmark_pose(face: Face) -> Pose:
    """Return the rotation nearest to the affine camera that maps the model onto the landmarks."""
    u, _, vt = np.linalg.svd((_INVERSE @ face.landmarks[list(MODEL)]).T, full_matrices=False)
    across, down = u @ vt
    roll = np.arctan2(down[0], across[0])
    yaw = np.arcsin(np.cross(across, down)[0])
    pitch = np.arctan2(
        down[2] * np.cos(roll) - across[2] * np.sin(roll), down[1] * np.cos(roll) - across[1] * np.sin(roll)
    )
    return Pose(*np.degrees([yaw, pitch, roll]).tolist())


def load(device: str) -> PoseEstimator:
    return lambda image, face: landmark_pose(face)
