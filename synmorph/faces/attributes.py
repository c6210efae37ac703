"""Measure a portrait without a network. No measure depends on the face's size in the image."""

import cv2
import numpy as np

from synmorph.arrays import Floats, Image
from synmorph.faces.alignment import similarity_transform, transform_points, warp_crop
from synmorph.faces.face import LEFT_EYE, LEFT_MOUTH_CORNER, RIGHT_EYE, RIGHT_MOUTH_CORNER, Face

SIDE = 256
EYES = np.array([[96.0, 120.0], [160.0, 120.0]])  # where FFHQ's framing puts them


class Portrait:
    """A face that is turned upright and brought to a fixed scale, with its measures as properties."""

    def __init__(self, image: Image, face: Face) -> None:
        transform = similarity_transform(face.eyes, EYES)
        self.colour = warp_crop(image, transform, (SIDE, SIDE), cv2.BORDER_REPLICATE)
        self.grey = cv2.cvtColor(self.colour, cv2.COLOR_RGB2GRAY)
        self.points = transform_points(face.landmarks, transform)

    @property
    def eye_opening(self) -> float:
        """Return the eye aspect ratio (Soukupova and Cech, 2016) of the narrower eye."""
        eyes = (self.points[LEFT_EYE], self.points[RIGHT_EYE])
        return min((_gap(eye, 1, 5) + _gap(eye, 2, 4)) / (2 * _gap(eye, 0, 3)) for eye in eyes)

    @property
    def mouth_opening(self) -> float:
        """Return the gap between the lips, in inter-eye distances."""
        return float(np.mean([_gap(self.points, 61 + i, 67 - i) for i in range(3)])) / _gap(EYES, 0, 1)

    @property
    def smile(self) -> float:
        """Add up the mouth's width, opening and raised corners, in inter-eye distances. Neutral is about 0.8."""
        width = _gap(self.points, LEFT_MOUTH_CORNER, RIGHT_MOUTH_CORNER)
        lift = self.points[[62, 66], 1].mean() - self.points[[LEFT_MOUTH_CORNER, RIGHT_MOUTH_CORNER], 1].mean()
        return float(width + lift) / _gap(EYES, 0, 1) + self.mouth_opening

    @property
    def side_light(self) -> float:
        """Return the log ratio of the right cheek's brightness to the left's."""
        left, right = (self._mean(cheek) for cheek in ([1, 41, 40, 31, 48, 3], [15, 46, 47, 35, 54, 13]))
        return float(np.log((right + 1) / (left + 1)))

    @property
    def bridge_edge(self) -> float:
        """Return the strongest horizontal edge on the nose's bridge, in grey levels a pixel. Glasses draw one."""
        x, y = np.rint(self.points[27]).astype(int).clip(20, SIDE - 20)
        rows = self.grey[y - 8 : y + 12, x - 4 : x + 5].mean(axis=1)
        return float(np.abs(np.diff(rows, 2)).max())

    @property
    def sharpness(self) -> float:
        """Return the standard deviation of the Laplacian inside the face, in grey levels."""
        return float(cv2.Laplacian(self.grey, cv2.CV_32F)[self._mask(self.points) > 0].std())

    @property
    def skin(self) -> Floats:
        """Return the face's mean colour in CIELAB."""
        mean = np.array(cv2.mean(self.colour, self._mask(self.points))[:3], np.float32) / 255
        return cv2.cvtColor(mean[None, None], cv2.COLOR_RGB2LAB)[0, 0]

    @property
    def clutter(self) -> float:
        """Return the log of the mean gradient beside the head. A plain background has little."""
        return float(np.log(np.mean([np.abs(np.gradient(strip)) for strip in self._background()]) + 0.2))

    @property
    def backdrop(self) -> float:
        """Return the brightness beside the head, from 0 to 1."""
        return float(np.mean(self._background())) / 255

    def _background(self) -> list[Floats]:
        return [self.grey[:160, :28].astype(np.float32), self.grey[:160, -28:].astype(np.float32)]

    def _mask(self, points: Floats) -> Image:
        return cv2.fillConvexPoly(np.zeros_like(self.grey), cv2.convexHull(np.rint(points).astype(np.int32)), 1)

    def _mean(self, corners: list[int]) -> float:
        return cv2.mean(self.grey, self._mask(self.points[corners]))[0]


def _gap(points: Floats, a: int, b: int) -> float:
    return float(np.linalg.norm(points[a] - points[b]))
