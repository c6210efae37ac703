"""The one reader of photos: any ordinary file, as upright 8-bit sRGB."""

import io
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import PIL.Image
from PIL import ExifTags, ImageCms

from synmorph.arrays import Image
from synmorph.errors import FailureToAcquire, SynmorphError

MAX_PIXELS = 64_000_000
FORMATS = ("JPEG", "JPEG2000", "PNG", "WEBP", "TIFF", "BMP", "PPM", "AVIF", "GIF")
# HEIC cannot be read. It is listed so that such a photo is named as a failure, not passed over.
SUFFIXES = re.compile(r"\.(jpe?g|jpe|jfif|jp[2x]|j2k|png|webp|tiff?|bmp|p[pgn]m|avif|gif|heic)", re.IGNORECASE)
TURNS = ("FLIP_LEFT_RIGHT", "ROTATE_180", "FLIP_TOP_BOTTOM", "TRANSPOSE", "ROTATE_270", "TRANSVERSE", "ROTATE_90")
"""For the EXIF orientations from 2 to 8."""

Photo = str | os.PathLike[str] | bytes | np.ndarray | PIL.Image.Image
"""A path, a file's bytes, a Pillow image, or an RGB array: uint8, uint16, or float from 0 to 1."""


class UnreadablePhoto(FailureToAcquire):
    """The file is no image, is damaged, or is too large."""


def read_photo(photo: Photo) -> Image:
    if isinstance(photo, np.ndarray):
        return _to_rgb(PIL.Image.fromarray(_to_8_bits(_checked(photo))))
    if isinstance(photo, PIL.Image.Image):
        return _to_rgb(photo)
    with _opened(io.BytesIO(photo) if isinstance(photo, bytes) else photo) as picture:
        return _to_rgb(picture)


def upright_size(file: Path) -> tuple[int, int]:
    """The width and height that `read_photo` would give."""
    with _opened(file) as picture:
        # Through the base class: PNG's own method decodes every pixel in case EXIF follows them.
        sideways = PIL.Image.Image.getexif(picture).get(ExifTags.Base.Orientation) in (5, 6, 7, 8)
        return (picture.height, picture.width) if sideways and picture.format != "TIFF" else picture.size


def photos_in(folder: Path) -> list[Path]:
    """Every photo under a folder, in a fixed order. Hidden files and other kinds are passed over."""
    if not folder.is_dir():
        raise SynmorphError(f"{folder} is not a folder.")
    found = []
    for parent, folders, names in os.walk(folder, followlinks=True):
        folders[:] = [name for name in folders if not name.startswith(".") and name != "__MACOSX"]
        found += [Path(parent, name) for name in names if not name.startswith(".")]
    if not (photos := sorted(file for file in found if SUFFIXES.fullmatch(file.suffix))):
        raise SynmorphError(f"There are no photos in {folder}.")
    return photos


@contextmanager
def _opened(source: str | os.PathLike[str] | io.BytesIO) -> Iterator[PIL.Image.Image]:
    try:
        with PIL.Image.open(source, formats=FORMATS) as picture:
            yield picture
    except PIL.UnidentifiedImageError as error:
        raise UnreadablePhoto(f"not an image in a format that is read ({', '.join(FORMATS)})") from error
    except PIL.Image.DecompressionBombError as error:
        raise _too_large() from error
    except UnreadablePhoto:
        raise
    except Exception as error:  # Pillow's decoders raise nearly every kind
        raise UnreadablePhoto(getattr(error, "strerror", None) or f"the image is damaged: {error}") from error


def _too_large() -> UnreadablePhoto:
    return UnreadablePhoto(f"the image has more than {MAX_PIXELS // 10**6} megapixels")


def _checked(array: np.ndarray) -> np.ndarray:
    array = array[..., 0] if array.ndim == 3 and array.shape[2] == 1 else array
    if not array.size or not (array.ndim == 2 or (array.ndim == 3 and array.shape[2] in (3, 4))):
        raise UnreadablePhoto(f"an image array is (height, width) or (height, width, 3 or 4), not {array.shape}")
    if array.dtype.kind != "f" and array.dtype not in (np.uint8, np.uint16):
        raise UnreadablePhoto(f"an image array is uint8, uint16 or float, not {array.dtype}")
    return array


def _to_8_bits(array: np.ndarray) -> np.ndarray:
    if array.dtype == np.uint8:
        return array
    if array.dtype.kind != "f":
        # Scanners put 10, 12 or 14 bits into 16 without saying so.
        depth = next((bits for bits in (8, 10, 12, 14) if array.max() < 1 << bits), 16)
        array = array.clip(0, 65535) / ((1 << depth) - 1)
    if not (array.min() >= -0.01 and array.max() <= 1.01):
        raise UnreadablePhoto("a float image must lie between 0 and 1")
    return np.rint(array.clip(0, 1) * 255).astype(np.uint8)


def _to_rgb(picture: PIL.Image.Image) -> Image:
    if picture.width * picture.height > MAX_PIXELS:  # known from the header, before any pixel is decoded
        raise _too_large()
    picture.load()  # first, since a TIFF turns itself as it loads
    # `ImageOps.exif_transpose` also writes the EXIF again, and fails on any tag of the wrong type.
    if turn := dict(enumerate(TURNS, 2)).get(picture.getexif().get(ExifTags.Base.Orientation, 1)):
        picture = picture.transpose(PIL.Image.Transpose[turn])
    profile = picture.info.get("icc_profile")
    if picture.mode.startswith(("I", "F")):
        picture = PIL.Image.fromarray(_to_8_bits(np.asarray(picture)))
    if picture.has_transparency_data:
        picture = PIL.Image.alpha_composite(PIL.Image.new("RGBA", picture.size, "white"), picture.convert("RGBA"))
        picture = picture.convert("RGB")
    if profile and picture.mode in ("RGB", "CMYK"):
        picture = _to_srgb(picture, profile)
    return np.array(picture if picture.mode == "RGB" else picture.convert("RGB"))


def _to_srgb(picture: PIL.Image.Image, profile: bytes) -> PIL.Image.Image:
    try:
        source = ImageCms.getOpenProfile(io.BytesIO(profile))
        if "sRGB" in ImageCms.getProfileDescription(source):
            return picture
        return ImageCms.profileToProfile(picture, source, ImageCms.createProfile("sRGB"), outputMode="RGB") or picture
    except ImageCms.PyCMSError:  # viewers ignore a broken profile too
        return picture
