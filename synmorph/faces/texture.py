"""How strong and how peaked a face's texture is, by scale and by place.

Averaging two faces weakens whatever they do not share, such as pores, lashes and highlights, and makes it less peaked.
"""

import cv2
import numpy as np

from synmorph.arrays import Floats, Image
from synmorph.faces.face import Face

SCALES = (0.6, 1.2, 2.4, 4.8)  # the bands lie between these blurs, in pixels, for about 115 between the eyes
CELL = 4

# The landmarks on each side whose mean is a place's centre; then, in inter-eye distances, the shift outwards and down,
# and the spread across and down.
PLACES = {
    "iris": ((37, 38, 40, 41), (43, 44, 46, 47), 0, 0, 0.05, 0.035),
    "lashes": ((37, 38), (43, 44), 0, -0.03, 0.12, 0.03),
    "lid": ((37, 38, 19), (43, 44, 24), 0, -0.04, 0.14, 0.04),
    "lower lid": ((40, 41), (46, 47), 0, 0.06, 0.12, 0.03),
    "inner corner": ((39,), (42,), 0, 0, 0.05, 0.05),
    "outer corner": ((36,), (45,), 0.04, 0, 0.06, 0.06),
    "inner brow": ((20, 21), (22, 23), 0, 0.02, 0.08, 0.05),
    "outer brow": ((17, 18), (25, 26), 0, 0.02, 0.08, 0.05),
    "under the eye": ((40, 41), (46, 47), 0, 0.27, 0.14, 0.07),
    "cheek": ((2, 31), (14, 35), 0, 0.03, 0.1, 0.1),
    "lower cheek": ((4, 48), (12, 54), 0, -0.08, 0.07, 0.1),
    "glabella": ((21, 22), (21, 22), 0, -0.03, 0.07, 0.09),
    "bridge": ((28, 29), (28, 29), 0.04, 0, 0.06, 0.12),
    "nose tip": ((30,), (30,), 0, -0.02, 0.07, 0.05),
    "nostril": ((32,), (34,), 0.03, -0.03, 0.06, 0.04),
    "nose wing": ((31,), (35,), 0.1, -0.08, 0.05, 0.07),
    "moustache": ((32, 50), (34, 52), 0.06, 0, 0.1, 0.035),
    "upper lip": ((50, 61), (52, 63), 0, 0, 0.1, 0.03),
    "lower lip": ((58, 67), (56, 65), 0, 0.01, 0.1, 0.03),
    "mouth corner": ((48,), (54,), 0, 0, 0.05, 0.05),
    "chin": ((7, 58), (9, 56), 0, 0, 0.12, 0.08),
    "jaw": ((4, 5), (11, 12), 0, 0, 0.08, 0.1),
    "outline": ((1, 2), (14, 15), 0, 0, 0.06, 0.15),
    "ear": ((0, 1), (15, 16), 0.15, 0, 0.07, 0.2),
    "temple": ((0, 17), (16, 26), 0, -0.2, 0.08, 0.12),
    "forehead": ((20,), (23,), -0.1, -0.3, 0.18, 0.06),
    "upper forehead": ((20,), (23,), -0.1, -0.52, 0.18, 0.07),
    "hairline": ((19,), (24,), 0, -0.8, 0.3, 0.1),
    "neck": ((6,), (10,), -0.05, 0.25, 0.12, 0.06),
}


def texture_features(image: Image, face: Face) -> Floats:
    """Return, for each place and frequency band, the logs of its strength and of its peakedness, and its skew.

    The face's left and right sides are averaged.
    """
    finer = grey = cv2.cvtColor(image.astype(np.float32), cv2.COLOR_RGB2GRAY)
    maps = [_cells(grey)]
    for scale in SCALES:
        coarser = cv2.GaussianBlur(grey, None, scale)
        band, finer = finer - coarser, coarser
        size = np.abs(band)
        maps += [_cells(np.sqrt(size)), _cells(band * band), _cells(band * size)]
    across, down = _windows(face, len(maps[0]))
    light, *pooled = ((down @ np.stack(maps)) * across).sum(-1)
    typical, power, signed = (np.stack(pooled[kind::3]) for kind in range(3))
    strength, power = np.log(typical**2 + 0.02), power + 0.001
    features = np.stack([strength - np.log(light + 8), np.log(power) / 2 - strength, signed / power])
    return features.reshape(-1, 2).mean(1)


def _cells(values: Floats) -> Floats:
    """Average over squares of CELL pixels."""
    return cv2.resize(values, None, fx=1 / CELL, fy=1 / CELL, interpolation=cv2.INTER_AREA)


def _windows(face: Face, cells: int) -> list[Floats]:
    """Return each place's Gaussian weights across the cells, and then those down them. Left comes before right."""
    points, unit = face.landmarks, face.inter_eye_distance
    centres, spreads = [], []
    for left, right, out, down, *spread in PLACES.values():
        for side, outwards in ((left, -out), (right, out)):
            centres.append(points[list(side)].mean(0) + unit * np.array([outwards, down]))
            spreads.append(unit * np.array(spread))
    offsets = (np.arange(cells) + 0.5) * CELL - 0.5 - np.array(centres).T[..., None]
    squares = (offsets / np.array(spreads).T[..., None]) ** 2
    weights = np.exp((squares.min(-1, keepdims=True) - squares) / 2).astype(np.float32)
    return list(weights / weights.sum(-1, keepdims=True))
