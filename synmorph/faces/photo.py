"""Read any ordinary photo file as upright 8-bit sRGB, and list the photos in a folder."""

import io
import os
import re
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO, TypeVar

import numpy as np
import PIL.Image
from PIL import ExifTags, ImageCms

from synmorph.arrays import Image
from synmorph.errors import FailureToAcquire, SynmorphError
from synmorph.io.text import printable

MAX_PIXELS = 64_000_000
FORMATS = ("JPEG", "JPEG2000", "PNG", "WEBP", "TIFF", "BMP", "PPM", "AVIF", "GIF")
"""The formats that Pillow reads by itself. HEIC and PDF are read too, by libraries that load on first use."""
TURNS = ("FLIP_LEFT_RIGHT", "ROTATE_180", "FLIP_TOP_BOTTOM", "TRANSPOSE", "ROTATE_270", "TRANSVERSE", "ROTATE_90")
"""The operations that undo the EXIF orientations from 2 to 8."""

_SYSTEM_FILES = re.compile(
    r"\..*|~\$.*|(eh)?thumbs\.db|desktop\.ini|icon\r|__macosx|@eadir|\$recycle\.bin|lost\+found"
    r"|system volume information|.*:zone\.identifier",
    re.IGNORECASE | re.DOTALL,
)
_TABLES_AND_NOTES = re.compile(
    r".*\.(csv|tsv|txt|lst|md|jsonl?|ya?ml|xml|xls[xm]?|ods|parquet|xmp|aae|tem|pts|np[yz]|bib|cff|log|md5|sha256)"
    r"|readme|licen[cs]e|(md5|sha256)sums",
    re.IGNORECASE | re.DOTALL,
)
_THUMBNAIL_OR_MASK = 0b101  # bits of TIFF's NewSubfileType
_AVERAGED_AS = {"1": "L", "P": "RGBA", "PA": "RGBA", "I;16": "I", "I;16L": "I", "I;16B": "I"}
"""The modes whose pixels Pillow cannot average, and a mode that it can average for each."""

File = TypeVar("File", Path, bytes)


@dataclass(frozen=True, order=True)
class Page:
    """One page of a file that has several. Pages are numbered from 1."""

    file: Path | bytes = field(repr=False)
    number: int

    def __str__(self) -> str:
        return f"{'the file' if isinstance(self.file, bytes) else printable(self.file)} (page {self.number})"


Photo = str | os.PathLike[str] | Page | bytes | np.ndarray | PIL.Image.Image
"""A path, a page, a file's bytes, a Pillow image, or an RGB array: uint8, uint16, or float from 0 to 1."""

Size = tuple[int, int]
"""A width and a height, in pixels."""

Box = tuple[float, float, float, float]
"""Left, top, right and bottom, as shares of the upright photo's width and height."""
WHOLE: Box = (0, 0, 1, 1)


class UnreadablePhoto(FailureToAcquire):
    """The file is no image, is damaged, is too large, or has several pages of which none was chosen."""


def read_photo(photo: Photo) -> Image:
    return read_reduced(photo, MAX_PIXELS)[0]


def read_reduced(photo: Photo, max_pixels: float, box: Box = WHOLE) -> tuple[Image, int]:
    """Read the part of a photo in `box`, halved until it has at most `max_pixels`, and give the factor too.

    A JPEG file is decoded at the smaller size. Other formats are reduced before anything else is done to them.
    """
    if isinstance(photo, np.ndarray):
        photo = PIL.Image.fromarray(_to_8_bits(_checked(photo)))
    with nullcontext(photo) if isinstance(photo, PIL.Image.Image) else _opened(photo) as picture:
        width, height = picture.size
        if width * height > MAX_PIXELS:  # known from the header, before any pixel is decoded
            raise _too_large()
        factor = 1
        while width * height * (box[2] - box[0]) * (box[3] - box[1]) > max_pixels * factor**2:
            factor *= 2
        if factor > 1 and picture is not photo and picture.format in ("JPEG", "MPO"):
            picture.draft(None, (max(width // factor, 1), max(height // factor, 1)))
        return _to_rgb(picture, factor // round(width / picture.width), box), factor


def largest_page(file: bytes) -> tuple[str, int]:
    """A file's format and the pixels of its largest page, from its header alone. A PDF may hold the most."""
    with _stream(file) as stream:
        if _is_pdf(stream):
            return "PDF", MAX_PIXELS
        with _open_picture(stream) as picture:
            sizes = [picture.width * picture.height]
            for frame in _page_frames(picture) if picture.format == "TIFF" else ():
                picture.seek(frame)
                sizes.append(picture.width * picture.height)
            return str(picture.format), max(sizes)


def parse_size(size: str | Size) -> Size:
    """Read a size that a user gave, such as `600x800`."""
    text = size if isinstance(size, str) else "x".join(map(str, np.ravel(size)))
    match = re.fullmatch(r"\s*([1-9]\d{1,3})\s*[xX\N{MULTIPLICATION SIGN}]\s*([1-9]\d{1,3})\s*", text)
    if not match or int(match[1]) * int(match[2]) > MAX_PIXELS:
        limits = f"from 10 px a side to {MAX_PIXELS // 10**6} megapixels"
        raise SynmorphError(f"The size is WIDTHxHEIGHT, such as 600x800, {limits}, not {size!r}.")
    return int(match[1]), int(match[2])


def upright_size(photo: Path | Page) -> Size:
    """The width and height that `read_photo` would give."""
    with _opened(photo) as picture:
        # Through the base class: PNG's own method decodes every pixel in case EXIF follows them.
        sideways = PIL.Image.Image.getexif(picture).get(ExifTags.Base.Orientation) in (5, 6, 7, 8)
        return (picture.height, picture.width) if sideways and picture.format != "TIFF" else picture.size


def pages_of(file: File) -> list[File | Page]:
    """The pages of a PDF or TIFF, or the frames of an animation. A one-page or unreadable file gives itself."""
    count = 1
    # A pipe can be read only once, and `Path.is_file` raises on some names.
    if isinstance(file, bytes) or os.path.isfile(file):  # noqa: PTH113
        with suppress(UnreadablePhoto), _stream(file) as stream:
            count = _count_pages(stream)
    return [Page(file, number + 1) for number in range(count)] if count > 1 else [file]


def photos_in(folder: Path) -> list[Path]:
    """Every file under a folder that is not known litter, in a fixed order.

    Litter is hidden files, what operating systems leave behind, and a set's own tables and notes. Anything else is
    listed, so that reading it gives a photo or a named failure. That includes a folder that cannot be opened.
    """
    if not folder.is_dir():
        raise SynmorphError(f"{folder} is not a folder.")
    found = (file for file in _files_in(folder) if not _TABLES_AND_NOTES.fullmatch(file.name) or _is_picture(file))
    if not (photos := sorted(found)):
        raise SynmorphError(f"There are no photos in {folder}.")
    return photos


def _files_in(root: Path) -> Iterator[Path]:
    """Walk each folder once. Links are followed last, so a folder that has a place of its own is found there."""
    folders, seen = deque([root]), set(root.resolve().parents)
    while folders:
        folder = folders.popleft()
        if (real := folder.resolve()) in seen:
            continue
        seen.add(real)
        try:
            entries = sorted(folder.iterdir())
        except OSError:
            yield folder
            continue
        for entry in entries:
            if _SYSTEM_FILES.fullmatch(entry.name):
                continue
            if os.path.isdir(entry):  # noqa: PTH112 - `Path.is_dir` raises where it may not look
                (folders.append if entry.is_symlink() else folders.appendleft)(entry)
            elif os.path.isfile(entry) or not os.path.exists(entry):  # noqa: PTH110, PTH113 - a pipe would block
                yield entry


def _is_picture(file: Path) -> bool:
    with suppress(UnreadablePhoto), _stream(file) as stream:
        return _count_pages(stream) > 0
    return False


@contextmanager
def _opened(photo: str | os.PathLike[str] | Page | bytes) -> Iterator[PIL.Image.Image]:
    """Open a photo at its page. Only a PDF's pixels are decoded here."""
    file, number = (photo.file, photo.number) if isinstance(photo, Page) else (photo, None)
    with _stream(file) as stream:
        if _is_pdf(stream):
            from synmorph.faces import pdf

            rendered = pdf.render_page(stream, _page_index(number, pdf.count_pages(stream)), MAX_PIXELS)
            if rendered is None:
                raise UnreadablePhoto("the PDF page holds no picture")
            yield rendered
            return
        with _open_picture(stream) as picture:
            frames = _page_frames(picture)
            picture.seek(frames[_page_index(number, len(frames))])
            yield picture


def _page_index(number: int | None, count: int) -> int:
    if number is None and count > 1:
        raise UnreadablePhoto(f"the file has {count} pages, and one photo is needed. Save the page as its own file")
    if number is not None and not 1 <= number <= count:
        raise UnreadablePhoto(f"the file has no page {number}")
    return (number or 1) - 1


def _count_pages(stream: BinaryIO) -> int:
    if _is_pdf(stream):
        from synmorph.faces import pdf

        return pdf.count_pages(stream)
    with _open_picture(stream) as picture:
        return len(_page_frames(picture))


def _page_frames(picture: PIL.Image.Image) -> list[int]:
    """The frames that are pages. A camera's previews, depth maps and second views are not, nor is a thumbnail."""
    if picture.format in ("MPO", "HEIF") or not getattr(picture, "is_animated", False):
        return [picture.tell()]
    frames = list(range(getattr(picture, "n_frames", 1)))
    if picture.format != "TIFF":
        return frames
    pages = []
    for frame in frames:
        picture.seek(frame)
        if not picture.getexif().get(ExifTags.Base.NewSubfileType, 0) & _THUMBNAIL_OR_MASK:
            pages.append(frame)
    return pages or frames


def _head(stream: BinaryIO) -> bytes:
    stream.seek(0)
    head = stream.read(16)
    stream.seek(0)
    return head


def _is_pdf(stream: BinaryIO) -> bool:
    return b"%PDF-" in _head(stream)


def _open_picture(stream: BinaryIO) -> PIL.Image.Image:
    if _head(stream)[4:8] != b"ftyp":
        return PIL.Image.open(stream, formats=FORMATS)
    import pillow_heif

    pillow_heif.register_heif_opener()
    return PIL.Image.open(stream, formats=("AVIF", "HEIF"))


@contextmanager
def _stream(file: str | os.PathLike[str] | bytes) -> Iterator[BinaryIO]:
    """Open a file for seeking, and turn every error from reading or decoding it into `UnreadablePhoto`."""
    try:
        with io.BytesIO(file) if isinstance(file, bytes) else Path(file).open("rb") as stream:
            yield stream if stream.seekable() else io.BytesIO(stream.read())
    except PIL.UnidentifiedImageError as error:
        raise UnreadablePhoto(f"not an image in a format that is read ({', '.join(FORMATS)}, HEIC, PDF)") from error
    except PIL.Image.DecompressionBombError as error:
        raise _too_large() from error
    except UnreadablePhoto:
        raise
    except Exception as error:  # the decoders raise nearly every kind
        cause = getattr(error, "strerror", None) or f"the image is damaged: {str(error).strip().rstrip('.')}"
        raise UnreadablePhoto(cause) from error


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


def _to_rgb(picture: PIL.Image.Image, factor: int, box: Box) -> Image:
    picture.load()  # first, since a TIFF turns itself as it loads
    # `ImageOps.exif_transpose` also writes the EXIF again, and fails on any tag of the wrong type.
    turn = dict(enumerate(TURNS, 2)).get(picture.getexif().get(ExifTags.Base.Orientation, 1))
    if factor > 1:
        if mode := _AVERAGED_AS.get(picture.mode):
            picture = picture.convert(mode)
        picture = picture.reduce(factor)
    if turn:
        picture = picture.transpose(PIL.Image.Transpose[turn])
    if box != WHOLE:
        left, top, right, bottom = np.multiply(box, picture.size * 2).tolist()
        picture = picture.crop((left, top, right, bottom))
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
