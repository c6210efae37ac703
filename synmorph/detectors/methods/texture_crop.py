"""The crop of the whole head that texture is measured on."""

import cv2
import numpy as np

from synmorph.faces.alignment import shrink, similarity_transform, transform_points, warp_crop
from synmorph.faces.face import Face, FaceImage

EYES = np.array([[0.35, 0.39], [0.65, 0.39]])
"""Where the eyes lie, as shares of the side. The crop reaches from the hairline to the neck, and takes in the ears."""


def texture_crop(photo: FaceImage, side: int) -> FaceImage:
    """Crop at twice the size and then halve, so that the grain comes out alike from photos of any size."""
    transform = similarity_transform(photo.face.eyes, EYES * 2 * side)
    image = shrink(warp_crop(photo.image, transform, (2 * side, 2 * side), cv2.BORDER_REFLECT_101), 2)
    return FaceImage(image, Face((transform_points(photo.face.landmarks, transform) - 0.5) / 2))
