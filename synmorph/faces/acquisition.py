"""Turn a photo into a face image, or name the reason why that fails."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from synmorph.errors import FailureToAcquire
from synmorph.faces.face import FaceImage
from synmorph.faces.locator import FaceLocator
from synmorph.faces.photo import MAX_PIXELS, Photo, read_reduced

WORKING_PIXELS = 13_000_000
"""A photo with more pixels than this is reduced before it is scored. Most phones' photos have just under it."""
ENOUGH_BETWEEN_EYES = 320  # pixels, which is more than any detector's crop holds
AROUND_FACE = 2.5  # inter-eye distances on each side of the face's centre, which takes in the hair and the neck


def acquire(locator: FaceLocator, photo: Photo, name: str, max_pixels: float = MAX_PIXELS) -> FaceImage:
    """Read a photo, halved until it has at most `max_pixels`, and find its face. A failure starts with `name`."""
    with naming_failure(name):
        image, _ = read_reduced(photo, max_pixels)
        return FaceImage(image, locator.find(image))


def acquire_face(locator: FaceLocator, photo: Photo, name: str) -> FaceImage:
    """Acquire a photo for work that needs only its face, and keep no more than `WORKING_PIXELS` of it.

    If reducing a large photo leaves its face with too little detail, the part around the face is read again.
    """
    with naming_failure(name):
        image, factor = read_reduced(photo, WORKING_PIXELS)
        face = locator.find(image)
        if factor > 1 and face.inter_eye_distance < ENOUGH_BETWEEN_EYES:
            centre, reach = face.landmarks.mean(0), AROUND_FACE * face.inter_eye_distance
            left, top, right, bottom = (np.array([centre - reach, centre + reach]) / image.shape[1::-1]).clip(0, 1).flat
            del image
            image, _ = read_reduced(photo, WORKING_PIXELS, (left, top, right, bottom))
            face = locator.find(image)
        return FaceImage(image, face)


@contextmanager
def naming_failure(name: str) -> Iterator[None]:
    """Turn the phrase of a failure to acquire into a sentence that starts with `name`."""
    try:
        yield
    except FailureToAcquire as failure:
        raise type(failure)(f"{name}: {failure}.") from failure
