"""`dataset.json`: how a dataset was made."""

import json
from importlib import metadata
from typing import Any

from pydantic import BaseModel, Field, ValidationError

from synmorph.arrays import Image
from synmorph.errors import SynmorphError
from synmorph.io.folder import Folder
from synmorph.io.png import SourceType, encode_png
from synmorph.version import VERSION

INFO = "dataset.json"
FORMAT_VERSION = 1
_LIBRARIES = ("torch", "numpy", "opencv-contrib-python-headless", "ray", "pyarrow")


def versions() -> dict[str, str]:
    return {"synmorph": VERSION} | {
        name: found.version for name in _LIBRARIES for found in metadata.distributions(name=name)
    }


class DatasetInfo(BaseModel):
    format_version: int = FORMAT_VERSION
    config: dict[str, Any] | None = None
    """The resolved build config. Imported photos have none until they are morphed."""
    imported: dict[str, Any] | None = None
    """The import's settings."""
    source_type: SourceType | None = SourceType.GENERATED
    compressed: bool = False
    """Morphs are smoother and compress better, so a compressed file's length hints at its label."""
    versions: dict[str, str] = Field(default_factory=versions)
    models: dict[str, str] = {}
    """Each model's SHA-256."""
    rejections: dict[str, int] = {}

    @classmethod
    def read(cls, folder: Folder) -> "DatasetInfo":
        if not folder.exists(INFO):
            raise SynmorphError(f"{folder} is not a synmorph dataset: it has no {INFO}.")
        try:
            document = json.loads(folder.read(INFO))
            if document["format_version"] > FORMAT_VERSION:
                raise SynmorphError(
                    f"{folder} has format version {document['format_version']}, and this synmorph reads up to "
                    f"{FORMAT_VERSION}. Upgrade synmorph."
                )
            return cls.model_validate(document)
        except (ValueError, KeyError, TypeError, ValidationError) as error:
            raise SynmorphError(f"{folder}/{INFO} is damaged: {error}") from error

    def encode(self, image: Image) -> bytes:
        return encode_png(image, self.source_type, self.compressed)

    def write(self, folder: Folder) -> None:
        folder.write(INFO, self.model_dump_json(indent=2).encode() + b"\n")
