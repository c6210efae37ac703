"""The square, upright crop of a face that detectors' networks take."""

from typing import Annotated

import cv2
from pydantic import Field

from synmorph.arrays import Image
from synmorph.faces.alignment import ARCFACE_TEMPLATE, similarity_transform, warp_crop
from synmorph.faces.face import FaceImage

Size = Annotated[int, Field(ge=32, le=1024)]
Zoom = Annotated[float, Field(ge=0.5, le=8)]

CENTRE = (56, 72)  # of the template, on the nose


def aligned_crop(photo: FaceImage, size: int, zoom: float = 1) -> Image:
    """Return a (size, size, 3) RGB crop, aligned on five landmarks. Beyond its edge the photo is mirrored.

    At zoom 1 it is ArcFace's crop, from forehead to chin. A larger zoom shows less of the face in finer detail.
    """
    template = ((ARCFACE_TEMPLATE - CENTRE) * zoom + CENTRE) * size / 112
    transform = similarity_transform(photo.face.five_points, template)
    return warp_crop(photo.image, transform, (size, size), cv2.BORDER_REFLECT_101)
