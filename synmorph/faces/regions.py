"""The parts of a face that an examiner names. Left and right are the picture's."""

import cv2
import numpy as np

from synmorph.arrays import Floats
from synmorph.faces.face import Face

# The landmarks whose mean is a region's centre. Then, in inter-eye distances, its shift down and its two radii.
REGIONS = {
    "left eye": ((36, 37, 38, 39, 40, 41), -0.1, 0.42, 0.3),
    "right eye": ((42, 43, 44, 45, 46, 47), -0.1, 0.42, 0.3),
    "left cheek": ((2, 3, 31), -0.02, 0.26, 0.34),
    "right cheek": ((13, 14, 35), -0.02, 0.26, 0.34),
    "forehead": ((19, 24), -0.36, 0.7, 0.26),
    "nose": ((29, 30, 33), -0.03, 0.32, 0.34),
    "mouth": ((48, 51, 54, 57), 0, 0.52, 0.25),
    "chin": ((8, 8, 57), 0.03, 0.42, 0.18),
    "neck": ((8,), 0.35, 0.5, 0.2),
    "hair": ((19, 24), -1, 0.7, 0.25),
}
EDGE = 0.08
"""How wide a region's soft edge is, in inter-eye distances."""


def outline(face: Face, region: str) -> Floats:
    """Return (N, 2) points on the ellipse around a region, which leans with the face."""
    landmarks, down, *radii = REGIONS[region]
    across = face.eyes[1] - face.eyes[0]
    angles = np.linspace(0, 2 * np.pi, 48, endpoint=False)
    offsets = np.column_stack([radii[0] * np.cos(angles), radii[1] * np.sin(angles) + down])
    return face.landmarks[list(landmarks)].mean(0) + offsets @ np.array([across, [-across[1], across[0]]])


def region_mask(face: Face, regions: list[str], shape: tuple[int, ...]) -> Floats:
    """Return a weight for each pixel of an image of this shape: 1 inside the regions, fading to 0 at their edges."""
    mask = np.zeros(shape[:2], np.float32)
    for region in regions:
        cv2.fillConvexPoly(mask, np.rint(outline(face, region)).astype(np.int32), 1)
    width = max(round(EDGE * face.inter_eye_distance), 1)
    return cv2.blur(mask, (width, width))
