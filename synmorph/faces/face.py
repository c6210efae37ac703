"""A located face, and the names of its 68 landmarks. Left and right are the image's."""

from dataclasses import dataclass

import numpy as np

from synmorph.arrays import Floats, Image

JAW = slice(0, 17)
BROWS = slice(17, 27)
LEFT_EYE = slice(36, 42)
RIGHT_EYE = slice(42, 48)
CHIN, NOSE_TIP, LEFT_MOUTH_CORNER, RIGHT_MOUTH_CORNER = 8, 30, 48, 54


@dataclass(frozen=True)
class Face:
    landmarks: Floats
    """These are (68, 2), as x and y in pixels, in iBUG's order. They may lie outside the image."""

    @property
    def eyes(self) -> Floats:
        """Return the centres of the left and the right eye, as (2, 2)."""
        return np.stack([self.landmarks[LEFT_EYE].mean(0), self.landmarks[RIGHT_EYE].mean(0)])

    @property
    def inter_eye_distance(self) -> float:
        return float(np.linalg.norm(np.subtract(*self.eyes)))

    @property
    def five_points(self) -> Floats:
        """Return the eyes, the nose's tip and the mouth's corners as (5, 2), in the order of ArcFace's template."""
        return np.concatenate([self.eyes, self.landmarks[[NOSE_TIP, LEFT_MOUTH_CORNER, RIGHT_MOUTH_CORNER]]])

    @property
    def box(self) -> Floats:
        """Return the left, top, right and bottom of the landmarks."""
        return np.concatenate([self.landmarks.min(0), self.landmarks.max(0)])


@dataclass(frozen=True)
class FaceImage:
    """An image together with the face that was found in it."""

    image: Image
    face: Face
    latent: Floats | None = None
    """A generated face has the latent that it was drawn from. A photo gets one only by projection."""
