"""Move a photo into the square that the generators draw, and a generated face back into the photo's frame."""

import cv2
import numpy as np

from synmorph.arrays import Floats, Image
from synmorph.faces.alignment import invert, similarity_transform, transform_points, warp_crop
from synmorph.faces.face import Face, FaceImage
from synmorph.morphing.warp import blend

FFHQ_EYES_AND_MOUTH = np.array([[385, 484], [639, 484], [512, 746]]) / 1024


def framing(face: Face, side: int) -> Floats:
    """Return the transform from a photo to the square in which the FFHQ generators draw a face."""
    points = np.vstack([face.eyes, face.five_points[3:].mean(0)])
    return similarity_transform(points, FFHQ_EYES_AND_MOUTH * side)


def framed(parent: FaceImage, side: int, latent: Floats | None = None) -> FaceImage:
    transform = framing(parent.face, side)
    image = warp_crop(parent.image, transform, (side, side), cv2.BORDER_REPLICATE)
    return FaceImage(image, Face(transform_points(parent.face.landmarks, transform)), latent)


def unframed(image: Image, photo: FaceImage) -> Image:
    """Lay a generated square over the photo that it stands for, fading out towards its edge."""
    side, size = len(image), photo.image.shape[1::-1]
    back = invert(framing(photo.face, side))
    edge = np.minimum(np.arange(side), np.arange(side)[::-1]) / (0.06 * side)
    weight = cv2.warpAffine(np.minimum.outer(edge, edge).clip(0, 1).astype(np.float32), back, size)
    return blend(photo.image, warp_crop(image, back, (size[0], size[1]), cv2.BORDER_REPLICATE), weight)
