"""Encode images as PNG, with the same metadata for both classes, and write and read the synthetic mark."""

from enum import StrEnum

import cv2

from synmorph.arrays import Image
from synmorph.io.uncompressed_png import AFTER_HEADER, chunk, uncompressed_png

_IPTC = "http://cv.iptc.org/newscodes/digitalsourcetype/"
_XMP = (
    '<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">'
    '<rdf:Description rdf:about="" xmlns:xmp="http://ns.adobe.com/xap/1.0/" '
    'xmlns:Iptc4xmpExt="http://iptc.org/std/Iptc4xmpExt/2008-02-29/" xmp:CreatorTool="synmorph"{}/>'
    "</rdf:RDF></x:xmpmeta>"
)


class SourceType(StrEnum):
    """The IPTC digital source types with which an image is marked as synthetic."""

    GENERATED = "trainedAlgorithmicMedia"
    COMPOSITE = "compositeSynthetic"


def encode_png(image: Image, source_type: SourceType | None, compress: bool = True) -> bytes:
    """Encode an RGB image. Without `compress`, the file's length depends only on the image's size."""
    # OpenCV encodes several times faster than Pillow, so the XMP chunk is added by hand.
    metadata = b"".join(chunk(b"iTXt", b"XML:com.adobe.xmp\0\0\0\0\0" + xmp_packet(source_type)))
    if not compress:
        return uncompressed_png(image, metadata)
    png = cv2.imencode(".png", cv2.cvtColor(image, cv2.COLOR_RGB2BGR))[1].data
    return b"".join([png[:AFTER_HEADER], metadata, png[AFTER_HEADER:]])


def xmp_packet(source_type: SourceType | None) -> bytes:
    """Return the metadata of every image that synmorph writes: its own name, and the synthetic mark if any."""
    return _XMP.format(f' Iptc4xmpExt:DigitalSourceType="{_IPTC}{source_type}"' if source_type else "").encode()


def written_by_synmorph(file: bytes) -> bool:
    return b'xmp:CreatorTool="synmorph"' in file


def marked_source_type(file: bytes) -> SourceType | None:
    """Find the synthetic mark in an image file. XMP is plain text in every format."""
    return next((kind for kind in SourceType if f"digitalsourcetype/{kind}".encode() in file), None)
