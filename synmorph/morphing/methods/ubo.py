"""A landmark morph retouched in the style of LMA-UBO (Ferrara, Franco and Maltoni, BIOSIG 2019).

One parent, the host, gives everything outside the face. The skin and light of the other, the guest, are matched to the
host's, and the edge is smoothed.
"""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from synmorph.arrays import Floats, Image
from synmorph.faces.face import BROWS, CHIN, JAW, LEFT_EYE, RIGHT_EYE, Face
from synmorph.io.settings import Section
from synmorph.morphing.method import Morph, MorphMethod, ParentPair
from synmorph.morphing.warp import Mesh, Overlay, Window, blend, ring
from synmorph.toolkit import Toolkit

# The host gives all that is outside the face, its colour and its light. More of the guest inside makes up for that.
SHAPE_GAIN, TEXTURE_GAIN = 1.12, 1.2

# In inter-eye distances.
FOREHEAD = 0.4  # how far above the brows the mask reaches
INSET = 0.01
RAMP = 0.12
LIGHT_SPAN = 0.45  # over which the guest's light is matched to the host's
HAIRLESS = (0.1, 0.3)  # nearer to the face's edge than this, even a brow may be hidden by hair
FEATURE_MARGIN = 0.12
FEATURES = (np.r_[17:22, LEFT_EYE], np.r_[22:27, RIGHT_EYE], np.r_[27, 31, 35, 48:60])  # the last: nose and mouth
HAIR_CONTRAST = (16, 38)  # grey levels between the parents: below the first is skin, above the second is hair
MASK_EYE_DISTANCE = 64  # pixels between the eyes at the scale where masks are drawn


class Ubo(MorphMethod):
    has_own_section = False

    class Settings(Section):
        balance: bool = True
        """`ubo` takes a little more of one parent inside the face, since all else comes from the other."""

    def morph(self, toolkit: Toolkit, pairs: Sequence[ParentPair]) -> list[Morph]:
        gains, morphs = (SHAPE_GAIN, TEXTURE_GAIN) if self.settings.balance else (1, 1), []
        for pair in pairs:
            even = Overlay.of(pair)
            shape, texture = (gain * even.share for gain in gains)
            image = splice(replace(even, share=shape), texture)
            morphs.append(Morph(image, pair.host, alpha=pair.share_of_b(shape), alpha_texture=pair.share_of_b(texture)))
        return morphs


def splice(overlay: Overlay, texture: float) -> Image:
    """Blend the faces inside the host's photo. `texture` is the guest's share of the colours inside the face."""
    shape = overlay.shape
    window = Window.around(anchors := ring(shape), overlay.host.image)
    host, guest, present = overlay.warp(Mesh(shape, anchors, window))
    size = np.array([window.width, window.height])
    small = np.maximum(np.rint(size * MASK_EYE_DISTANCE / Face(shape).inter_eye_distance), 1).astype(int)
    face = Face((shape - (window.left, window.top) + 0.5) * small / size - 0.5)
    small_host, small_guest, present = (cv2.resize(x, small) for x in (host, guest, present))

    depth = _depth_in_face(face, small)
    mask = _ramp(depth, INSET, INSET + RAMP) * present
    colours = _colour_table(small_guest, small_host, mask > 0.5)
    matched = cv2.LUT(small_guest, colours)
    light = _smoothed(cv2.subtract(small_host, matched, dtype=cv2.CV_32F), mask)
    mask *= 1 - _stray_hair(face, depth, small_host, cv2.add(matched, light, dtype=cv2.CV_8U))
    guest = cv2.add(cv2.LUT(guest, colours), cv2.resize(light, size), dtype=cv2.CV_8U)
    image = overlay.host.image.copy()
    image[window.slices] = blend(host, guest, cv2.resize(texture * mask, size))
    return image


def _depth_in_face(face: Face, size: np.ndarray) -> Floats:
    up = face.eyes.mean(0) - face.landmarks[CHIN]
    forehead = face.landmarks[BROWS] + FOREHEAD * MASK_EYE_DISTANCE * up / np.linalg.norm(up)
    return _depth(_hulls(size, np.vstack([face.landmarks[JAW], forehead])))


def _smoothed(values: Floats, weights: Floats) -> Floats:
    """Return the weighted local mean of three channels."""
    side = (round(LIGHT_SPAN * MASK_EYE_DISTANCE),) * 2
    sums = cv2.blur(cv2.blur(np.dstack([values * weights[..., None], weights]), side), side)
    return sums[..., :3] / (sums[..., 3:] + 1e-3)


def _stray_hair(face: Face, depth: Floats, host: Image, guest: Image) -> Floats:
    """Mask where the parents differ sharply away from the features. Hair there would blend as a ghost."""
    size = np.array(host.shape[1::-1])
    features = _hulls(size, *(face.landmarks[feature] for feature in FEATURES))
    contrast = cv2.cvtColor(cv2.absdiff(host, guest), cv2.COLOR_RGB2GRAY).astype(np.float32)
    contrast = cv2.dilate(cv2.GaussianBlur(contrast, None, 1), np.ones((3, 3)))
    contrast *= 3 - 2 * _hulls(size, face.landmarks)  # above the brows, even a faint difference is likely a fringe
    away = np.maximum(_ramp(_depth(1 - features), 0, FEATURE_MARGIN), 1 - _ramp(depth, *HAIRLESS))
    return cv2.GaussianBlur(_ramp(contrast, *HAIR_CONTRAST), None, 1.5) * away


def _hulls(size: np.ndarray, *point_sets: Floats) -> Image:
    canvas = np.zeros(size[::-1], np.uint8)
    for points in point_sets:
        cv2.fillConvexPoly(canvas, cv2.convexHull(np.rint(points).astype(np.int32)), 1)
    return canvas


def _depth(region: Image) -> Floats:
    """Return how far inside the region each pixel lies, in inter-eye distances."""
    # On one thread OpenCV calls Intel's IPP, whose last bit depends on where the result lies in memory. A squared
    # distance between pixels is a whole number, so rounding it gives the exact value.
    squared = np.square(cv2.distanceTransform(region, cv2.DIST_L2, cv2.DIST_MASK_PRECISE), dtype=np.float64)
    return np.sqrt(np.rint(squared)).astype(np.float32) / MASK_EYE_DISTANCE


def _ramp(values: Floats, low: float, high: float) -> Floats:
    x = ((values - low) / (high - low)).clip(0, 1)
    return x * x * (3 - 2 * x)


def _colour_table(image: Image, reference: Image, where: np.ndarray) -> Image:
    """Return a table for `cv2.LUT` that gives `image` the histograms that `reference` has within `where`."""
    if not where.any():
        where = ~where
    levels, tables = np.arange(256), []
    for channel in range(3):
        have, want = (np.bincount(x[..., channel][where], minlength=256) for x in (image, reference))
        ranks = [np.cumsum(counts) - counts / 2 for counts in (have, want)]
        shifts = np.interp(ranks[0], ranks[1][want > 0], levels[want > 0]) - levels
        tables.append(levels + np.interp(levels, levels[have > 0], shifts[have > 0]))  # also for levels unseen there
    return np.rint(np.stack(tables, axis=-1)).clip(0, 255).astype(np.uint8)[None]
