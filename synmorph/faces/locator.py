"""Find the one face in a portrait: YuNet says where, and dlib's predictor places the 68 landmarks."""

from typing import NamedTuple

import cv2
import numpy as np

from synmorph.arrays import Floats, Image
from synmorph.errors import FailureToAcquire
from synmorph.faces.alignment import ARCFACE_TEMPLATE, invert, similarity_transform, transform_points, warp_crop
from synmorph.faces.face import Face
from synmorph.weights import store

MODELS = ("yunet", "dlib-landmarks")

SEARCH_SIDES = (192, 640)  # YuNet knows faces of 10 to 300 px: the first suits portraits, the second whole scenes
MARGIN = 1 / 6  # of blank border, without which a face that fills the frame is missed
MIN_SCORE, SURE_SCORE = 0.7, 0.92
LIKE_SIZE = 0.6  # a second face is background if it is narrower than this share of the first
MIN_INTER_EYE_DISTANCE = 12

# The predictor sees the face upright and at one scale, in the box that dlib's own detector would have drawn.
CROP_SIDE = 448
CROP_TEMPLATE = (ARCFACE_TEMPLATE - 56) * 3.2 + (224, 200)
BOX = np.array([80, 105, 368, 393])
BOX_SHIFTS = ((0, 0), (6, 6), (-6, 6), (6, -6), (-6, -6))  # their mean is steadier, and finer than whole pixels


class MultipleFaces(FailureToAcquire):
    """There is no telling which face is meant."""


class Detection(NamedTuple):
    score: float
    width: float
    five_points: Floats


class FaceLocator:
    """Finds faces and their landmarks. It is not safe to share between threads."""

    def __init__(self) -> None:
        import dlib

        cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_ERROR)
        self._yunet = cv2.FaceDetectorYN.create(str(store.path("yunet")), "", (32, 32), MIN_SCORE)
        self._predictor = dlib.shape_predictor(str(store.path("dlib-landmarks")))
        self._boxes = [dlib.rectangle(*map(int, BOX + np.tile(shift, 2))) for shift in BOX_SHIFTS]

    def find(self, image: Image, alone: bool = False) -> Face:
        """Return the main face.

        With `alone`, the image must be a portrait of one person: any second face is a failure, however small, and the
        slow search of whole scenes is left out. The landmarks are the same either way.
        """
        main, *others = self._detect_upright(image, SEARCH_SIDES[:1] if alone else SEARCH_SIDES)
        if any(alone or other.width > LIKE_SIZE * main.width for other in others):
            raise MultipleFaces("there is more than one face of like size; crop the photo to one person")
        grey = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)
        rough = self._landmarks(grey, main.five_points, boxes=1)
        face = self._landmarks(grey, rough.five_points, boxes=len(BOX_SHIFTS))
        if face.inter_eye_distance < MIN_INTER_EYE_DISTANCE:
            raise FailureToAcquire(f"the face is too small: under {MIN_INTER_EYE_DISTANCE} px between the eyes")
        return face

    def _detect_upright(self, image: Image, search_sides: tuple[int, ...]) -> list[Detection]:
        """Return the faces, the largest first, or say why there is none."""
        for side in search_sides:
            scale = side / max(image.shape[:2])
            size = (max(round(image.shape[1] * scale), 1), max(round(image.shape[0] * scale), 1))
            small = warp_crop(image, np.eye(2, 3) * scale, size, cv2.BORDER_REPLICATE)
            found = self._detect(small, scale)
            if not found or found[0].score < SURE_SCORE:
                self._refuse_if_turned(small, found[0].score if found else 0)
            if found:
                return found
        raise FailureToAcquire("no face was found")

    def _refuse_if_turned(self, image: Image, upright_score: float) -> None:
        scores = [max((d.score for d in self._detect(np.rot90(image, turns), 1)), default=0) for turns in (1, 2, 3)]
        if max(scores) > max(upright_score + 0.02, 0.85):
            turn = ("90 degrees anticlockwise", "180 degrees", "90 degrees clockwise")[int(np.argmax(scores))]
            raise FailureToAcquire(f"the face is not upright; turn the photo {turn}")

    def _detect(self, image: Image, scale: float) -> list[Detection]:
        pad = round(max(image.shape[:2]) * MARGIN)
        padded = cv2.copyMakeBorder(cv2.cvtColor(image, cv2.COLOR_RGB2BGR), pad, pad, pad, pad, cv2.BORDER_CONSTANT)
        self._yunet.setInputSize(padded.shape[1::-1])
        rows = self._yunet.detect(padded)[1]
        found = [
            Detection(float(row[14]), float(row[2]), (row[4:14].reshape(5, 2) - pad) / scale)
            for row in ([] if rows is None else rows)
        ]
        return sorted(found, key=lambda detection: -detection.width)

    def _landmarks(self, grey: Image, five_points: Floats, boxes: int) -> Face:
        transform = similarity_transform(five_points, CROP_TEMPLATE)
        crop = warp_crop(grey, transform, (CROP_SIDE, CROP_SIDE), cv2.BORDER_REPLICATE)
        shapes = [[(p.x, p.y) for p in self._predictor(crop, box).parts()] for box in self._boxes[:boxes]]
        return Face(transform_points(np.mean(shapes, axis=0), invert(transform)))
