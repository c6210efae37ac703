"""Read the scanned picture on a page of a PDF, as a viewer would show it."""

import math
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import BinaryIO

import numpy as np
import PIL.Image
import pypdfium2 as pdfium

# PDFium is not thread-safe, even across documents.
_LOCK = threading.Lock()


def count_pages(file: BinaryIO) -> int:
    with _document(file) as document:
        return len(document)


def render_page(file: BinaryIO, index: int, max_pixels: int) -> PIL.Image.Image | None:
    """Render the part of a page that pictures cover, at their own resolution, or give None if it has no picture.

    The page is rendered, and the picture not merely extracted, since scanners turn pages and store them in layers.
    """
    with _document(file) as document, closing(document[index]) as page:
        pictures = list(page.get_objects([pdfium.raw.FPDF_PAGEOBJ_IMAGE]))
        if not pictures:
            return None
        boxes = np.array([_box_on_page(picture) for picture in pictures])
        pixels = np.array([math.prod(picture.get_px_size()) for picture in pictures])
        if pixels.max() > max_pixels:
            raise PIL.Image.DecompressionBombError
        left, bottom, right, top = boxes[pixels.argmax()]
        scale = math.sqrt(pixels.max() / ((right - left) * (top - bottom)))
        # PDFium rounds outwards, and one more row would resample the whole picture. So the crop is a little larger
        # than the pictures, and the scale a little smaller than theirs.
        visible, margin = np.array(page.get_bbox()), 0.02 / scale
        lower = np.maximum(boxes[:, :2].min(0) - margin, visible[:2])
        upper = np.minimum(boxes[:, 2:].max(0) + margin, visible[2:])
        page.set_cropbox(*lower, *upper)
        scale -= 0.1 / min(page.get_size())
        scale = min(scale, math.sqrt(0.999 * max_pixels / math.prod(page.get_size())))
        with closing(page.render(scale, rev_byteorder=True)) as bitmap:
            return bitmap.to_pil().copy()


def _box_on_page(item: pdfium.PdfObject) -> tuple[float, float, float, float]:
    box = item.get_bounds()
    while (item := item.container) is not None:
        box = item.get_matrix().on_rect(*box)
    return box


@contextmanager
def _document(file: BinaryIO) -> Iterator[pdfium.PdfDocument]:
    with _LOCK, closing(pdfium.PdfDocument(file)) as document:
        yield document
