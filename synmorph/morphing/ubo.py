"""A landmark morph retouched in the style of LMA-UBO (Ferrara, Franco and Maltoni, BIOSIG 2019).

One parent gives everything outside the face, the other's skin is matched to it, and the edge between is smoothed.
"""

from collections.abc import Sequence

import cv2
import numpy as np

from synmorph.arrays import Floats, Image
from synmorph.config import Config
from synmorph.faces.face import BROWS, CHIN, JAW, Face
from synmorph.morphing.method import Couple, Morph
from synmorph.morphing.warp import Mesh, Overlay, Window, blend, ring
from synmorph.toolkit import Toolkit

# In inter-eye distances.
FOREHEAD = 0.22  # how far above the brows the mask reaches, so that they are blended whole
INSET = 0.03
RAMP = 0.16
MASK_EYE_DISTANCE = 48  # pixels between the eyes at the scale where masks are drawn


def morph(toolkit: Toolkit, config: Config, couples: Sequence[Couple]) -> list[Morph]:
    return [Morph(_morph(Overlay.of(couple)), "a" if couple.alpha <= 0.5 else "b") for couple in couples]


def _morph(overlay: Overlay) -> Image:
    shape = overlay.shape
    window = Window.around(anchors := ring(shape), overlay.host.image)
    host, guest, present = overlay.warp(Mesh(shape, anchors, window))
    mask = face_mask(Face(shape - (window.left, window.top)), window) * present
    image = overlay.host.image.copy()
    image[window.slices] = blend(host, match_colours(guest, host, mask > 0.5), overlay.share * mask)
    return image


def face_mask(face: Face, window: Window) -> Floats:
    """1 in the face, falling smoothly to 0 just inside its outline, so that no hair or background is blended."""
    up = face.eyes.mean(0) - face.landmarks[CHIN]
    forehead = face.landmarks[BROWS] + FOREHEAD * face.inter_eye_distance * up / np.linalg.norm(up)
    size = np.array([window.width, window.height])
    small = np.maximum(np.rint(size * MASK_EYE_DISTANCE / face.inter_eye_distance), 1).astype(int)
    outline = (np.vstack([face.landmarks[JAW], forehead]) + 0.5) * small / size - 0.5
    inside = cv2.fillConvexPoly(np.zeros(small[::-1], np.uint8), cv2.convexHull(np.rint(outline).astype(np.int32)), 1)
    depth = cv2.distanceTransform(inside, cv2.DIST_L2, cv2.DIST_MASK_PRECISE) / MASK_EYE_DISTANCE
    ramp = ((depth - INSET) / RAMP).clip(0, 1)
    return cv2.resize(ramp * ramp * (3 - 2 * ramp), size, interpolation=cv2.INTER_LINEAR)


def match_colours(image: Image, reference: Image, where: np.ndarray) -> Image:
    """Give each channel the histogram that `reference` has within the mask `where`."""
    if not where.any():
        return image
    levels, tables = np.arange(256), []
    for channel in range(3):
        have, want = (
            cv2.calcHist([x], [channel], where.view(np.uint8), [256], [0, 256]).ravel() for x in (image, reference)
        )
        middles = [np.cumsum(counts) - counts / 2 for counts in (have, want)]
        tables.append(np.interp(middles[0], middles[1][want > 0], levels[want > 0]))
    return cv2.LUT(image, np.rint(np.stack(tables, axis=-1)).astype(np.uint8)[None])
