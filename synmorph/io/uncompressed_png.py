"""Write an uncompressed PNG with the same bytes as OpenCV gives, in a third of its time.

Such a file is the image's rows, cut into deflate's stored blocks, and those cut again into IDAT chunks. Where the cuts
fall depends only on the image's size. They are read once from OpenCV's file of a blank image, so that stored datasets
keep their hashes.
"""

import functools
import struct
from typing import NamedTuple

import cv2
import numpy as np
from isal import isal_zlib  # its checksums are several times faster than zlib's

from synmorph.arrays import Image

AFTER_HEADER = 33
"""The length of a PNG's signature and IHDR chunk."""
OPENCV_OPTIONS = (cv2.IMWRITE_PNG_COMPRESSION, 0, cv2.IMWRITE_PNG_FILTER, cv2.IMWRITE_PNG_FILTER_NONE)

Bytes = bytes | memoryview


class _Layout(NamedTuple):
    header: bytes
    zlib_header: bytes
    blocks: list[tuple[bytes, slice]]
    """Each stored block's header, and its part of the rows."""
    chunks: list[slice]
    """Each IDAT chunk's part of the zlib stream."""


def uncompressed_png(image: Image, metadata: bytes) -> bytes:
    """Encode an RGB image. `metadata` holds whole chunks, which go between the header and the pixels."""
    height, width = image.shape[:2]
    layout, rows = _layout(height, width), np.empty((height, 1 + 3 * width), np.uint8)
    rows[:, 0], rows[:, 1:] = 0, image.reshape(height, -1)  # a row begins with its filter, and 0 is none
    data = rows.reshape(-1).data
    blocks = (piece for header, part in layout.blocks for piece in (header, data[part]))
    stream = memoryview(b"".join([layout.zlib_header, *blocks, struct.pack(">I", isal_zlib.adler32(data))]))
    chunks = (piece for part in layout.chunks for piece in chunk(b"IDAT", stream[part]))
    return b"".join([layout.header, metadata, *chunks, *chunk(b"IEND", b"")])


def chunk(kind: bytes, data: Bytes) -> tuple[Bytes, ...]:
    """Return the pieces of a PNG chunk, which the caller joins."""
    return struct.pack(">I", len(data)), kind, data, struct.pack(">I", isal_zlib.crc32(data, isal_zlib.crc32(kind)))


@functools.lru_cache(64)
def _layout(height: int, width: int) -> _Layout:
    file = cv2.imencode(".png", np.zeros((height, width, 3), np.uint8), OPENCV_OPTIONS)[1].tobytes()
    stream, chunks, at = bytearray(), [], AFTER_HEADER
    while at < len(file):
        length, kind = struct.unpack_from(">I4s", file, at)
        if kind == b"IDAT":
            chunks.append(slice(len(stream), len(stream) + length))
            stream += file[at + 8 : at + 8 + length]
        at += 12 + length

    blocks, at, done, is_last = [], 2, 0, False
    while not is_last:
        is_last, length = struct.unpack_from("<?H", stream, at)
        blocks.append((bytes(stream[at : at + 5]), slice(done, done + length)))
        at, done = at + 5 + length, done + length
    return _Layout(file[:AFTER_HEADER], bytes(stream[:2]), blocks, chunks)
