"""Find where a face looks blended, and mark those regions on the photo.

Averaging two faces weakens the fine texture that they do not share. A small linear model compares the texture of each
region with that of the rest of the photo. It is separate from the detector, so it works beside any detector.
`benchmarks/evidence.py` fits it, and measures how often it points at the right place.
"""

import functools
from pathlib import Path

import cv2
import numpy as np

from synmorph.arrays import Floats, Image
from synmorph.detectors.scoring.verdicts import Evidence
from synmorph.faces.alignment import shrink
from synmorph.faces.face import Face, FaceImage
from synmorph.faces.regions import REGIONS, outline, region_mask
from synmorph.io.png import encode_png

WEIGHTS = Path(__file__).with_name("evidence.npz")
MARKED = ("left eye", "right eye", "left cheek", "right cheek", "nose", "mouth")
"""The regions that can be marked. The others serve only for comparison, since blending was not found well in them."""
LIMIT = 2
"""A region is marked from this many standard deviations above its mean in honest photos."""
NOTE = (
    "The marks come from a separate check of texture, not from the detector. It marked 58% of morphs of one region, "
    "and its strongest mark was then right in 296 of 299. It also marked 8% of honest photos, and 7 of 17 from a "
    "softly lit studio. An unmarked region may still be morphed."
)
"""Its figures are the output of `benchmarks/evidence.py measure`."""

BLURS = (0.5, 0.9, 1.6, 3.2)  # the bands of texture lie between these, in the photo's own pixels
QUANTILES = (0.15, 0.5, 0.9)
CELL = 6  # pixels
MOST_BETWEEN_EYES = 260  # pixels; a larger face is halved
REACH = 4  # inter-eye distances around the face's centre that a picture shows, which is all of a usual portrait
PICTURE_SIDE = 640
TINT = np.array([255, 0, 160], np.float32)


def find_evidence(photo: FaceImage) -> Evidence:
    strengths = blending(photo)
    regions = sorted((name for name in MARKED if strengths[name] >= LIMIT), key=lambda name: -strengths[name])
    return Evidence(regions, encode_png(_picture(photo, {name: strengths[name] for name in regions}), None))


def blending(photo: FaceImage) -> dict[str, float]:
    """Return how blended each region looks, in standard deviations above its mean in honest photos."""
    normal, intercept = _weights()
    return dict(zip(MARKED, (normal @ region_features(photo).ravel() + intercept).tolist(), strict=True))


def region_features(photo: FaceImage) -> Floats:
    """Return a row for each of `REGIONS`: quantiles of the log strength of each band, and the log brightness."""
    factor = 1 << int(max(np.ceil(np.log2(photo.face.inter_eye_distance / MOST_BETWEEN_EYES)), 0))
    face = Face(photo.face.landmarks / factor)
    outlines = [outline(face, region) for region in REGIONS]
    low, high = np.floor(np.min(outlines, (0, 1))).astype(int), np.ceil(np.max(outlines, (0, 1))).astype(int) + CELL
    # The crop is not aligned, since resampling would weaken the finest band as blending does.
    grey = shrink(cv2.cvtColor(photo.image, cv2.COLOR_RGB2GRAY), factor)
    columns, rows = (_reflected(np.arange(low[axis], high[axis]), grey.shape[1 - axis]) for axis in (0, 1))
    finer = crop = grey[np.ix_(rows, columns)].astype(np.float32)
    maps = []
    for blur in BLURS:
        coarser = cv2.GaussianBlur(crop, None, blur)
        maps.append(np.abs(finer - coarser))
        finer = coarser
    cells = [cv2.resize(one, None, fx=1 / CELL, fy=1 / CELL, interpolation=cv2.INTER_AREA) for one in (*maps, crop)]
    logs, features = np.log(np.stack(cells) + 0.01), []
    for points in outlines:
        inner = points.mean(0) + 0.85 * (points - points.mean(0))
        inside = cv2.fillConvexPoly(np.zeros(logs.shape[1:], np.uint8), ((inner - low) / CELL).astype(np.int32), 1)
        values = logs[:, inside > 0]
        features.append(np.append(np.quantile(values[:-1], QUANTILES, axis=1), np.median(values[-1])))
    return np.array(features)


def _reflected(indices: np.ndarray, length: int) -> np.ndarray:
    """Mirror indices at both ends of an axis, for regions that leave the photo."""
    return length - 1 - np.abs(indices % (2 * length - 2) - (length - 1))


@functools.cache
def _weights() -> tuple[Floats, Floats]:
    with np.load(WEIGHTS) as arrays:
        return arrays["normal"], arrays["intercept"]


def _picture(photo: FaceImage, strengths: dict[str, float]) -> Image:
    """Cut out the head, and tint each marked region, the more deeply the more blended it looks."""
    centre, reach = photo.face.landmarks.mean(0), REACH * photo.face.inter_eye_distance
    (left, top), (right, bottom) = np.rint([centre - reach, centre + reach]).clip(0).astype(int)
    head = photo.image[top:bottom, left:right]
    scale = min(PICTURE_SIDE / max(head.shape[:2]), 1)
    picture = cv2.resize(head, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA).astype(np.float32)
    face = Face((photo.face.landmarks - (left, top)) * scale)
    for region, strength in strengths.items():
        opacity = np.interp(strength, (LIMIT, 3 * LIMIT), (0.15, 0.4))
        picture += opacity * region_mask(face, [region], picture.shape)[..., None] * (TINT - picture)
    marked = np.rint(picture).astype(np.uint8)
    for region in strengths:
        cv2.polylines(marked, [np.rint(outline(face, region)).astype(np.int32)], True, TINT.tolist(), 2, cv2.LINE_AA)
    return marked
