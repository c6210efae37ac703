"""Give the files of an export: a dataset's own, or all of them resized and encoded again in one way."""

import hashlib
import io
from dataclasses import dataclass

import numpy as np
import PIL.Image
from PIL import ImageOps

from synmorph.errors import SynmorphError
from synmorph.faces.photo import Size, read_photo
from synmorph.io.folder import Folder
from synmorph.io.png import encode_png, marked_source_type, xmp_packet


@dataclass(frozen=True)
class Encoding:
    """How images are written. It never sees a label, so both classes are treated alike."""

    jpeg: int | None = None
    """The JPEG quality, or None for PNG."""
    size: Size | None = None
    compress: bool = False

    def __post_init__(self) -> None:
        if self.jpeg is not None and self.jpeg not in range(1, 101):
            raise SynmorphError(f"The JPEG quality is a whole number from 1 to 100, not {self.jpeg!r}.")

    @property
    def suffix(self) -> str:
        return "jpg" if self.jpeg else "png"

    def apply(self, file: bytes) -> bytes:
        """Convert a stored file. Its synthetic mark, if it has one, is kept."""
        if not self.jpeg and not self.size:
            return file
        picture, mark = PIL.Image.fromarray(read_photo(file)), marked_source_type(file)
        if self.size:  # cropped about the centre where the shapes differ, since stretching would change the face
            picture = ImageOps.fit(picture, self.size, PIL.Image.Resampling.LANCZOS)
        if not self.jpeg:
            return encode_png(np.asarray(picture), mark, self.compress)
        picture.save(jpeg := io.BytesIO(), "JPEG", quality=int(self.jpeg), xmp=xmp_packet(mark))
        return jpeg.getvalue()


def read_checked(folder: Folder, path: str, sha256: str) -> bytes:
    """Read a dataset's image file, and stop if it is not what the manifest says."""
    try:
        file = folder.read(path)
    except FileNotFoundError:
        file = b""
    if hashlib.sha256(file).hexdigest() != sha256:
        raise SynmorphError(f"{path} in {folder} is missing or damaged. Run `synmorph repair`, and export again.")
    return file
