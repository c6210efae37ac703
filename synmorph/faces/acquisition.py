"""Turn a photo into a face image, or name the reason why that fails."""

from synmorph.errors import FailureToAcquire
from synmorph.faces.face import FaceImage
from synmorph.faces.locator import FaceLocator
from synmorph.faces.photo import Photo, read_photo


def acquire(locator: FaceLocator, photo: Photo, name: str) -> FaceImage:
    """Read a photo and find its face. The message of a failure starts with `name`."""
    try:
        image = read_photo(photo)
        return FaceImage(image, locator.find(image))
    except FailureToAcquire as failure:
        raise type(failure)(f"{name}: {failure}.") from failure
