"""`dataset.json`, which says how a dataset was made."""

import bisect
import functools
import hashlib
import json
import re
import secrets
from collections.abc import Callable, Iterable
from importlib import metadata
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from synmorph.arrays import Image
from synmorph.datasets.upgrades import FORMAT_VERSION, upgrade_info
from synmorph.errors import SynmorphError
from synmorph.io.folder import Folder
from synmorph.io.png import SourceType, encode_png
from synmorph.version import VERSION

INFO = "dataset.json"
_LIBRARIES = ("torch", "numpy", "opencv-contrib-python-headless", "ray", "pyarrow")


def versions() -> dict[str, str]:
    return {"synmorph": VERSION} | {
        name: found.version for name in _LIBRARIES for found in metadata.distributions(name=name)
    }


class Step(BaseModel):
    """One change to a dataset. docs/dataset-format.md lists the keys that each action adds."""

    model_config = ConfigDict(extra="allow")

    action: Literal["build", "import", "remove", "merge"]

    @classmethod
    def of(cls, action: str, **details: Any) -> "Step":
        return cls.model_validate({"action": action, **details})

    def get(self, key: str, default: Any = None) -> Any:
        return (self.model_extra or {}).get(key, default)


class Removed(BaseModel):
    """Who and what was removed. Only salted hashes are kept, so that they can be recognised but not read."""

    salt: str = Field(default_factory=lambda: secrets.token_hex(16))
    hashes: list[str] = []
    """They are kept sorted."""

    def hash(self, name: str) -> str:
        return hashlib.sha256(f"{self.salt}\0{name}".encode()).hexdigest()[:32]

    def holds(self, name: str) -> bool:
        place = bisect.bisect_left(self.hashes, hashed := self.hash(name))
        return self.hashes[place : place + 1] == [hashed]


class DatasetInfo(BaseModel):
    format_version: int = FORMAT_VERSION
    config: dict[str, Any] | None = None
    """The resolved build config. Imported photos have none until they are morphed."""
    imported: dict[str, Any] | None = None
    """The import's settings. A dataset that has them may show real people."""
    source_type: SourceType | None = SourceType.GENERATED
    compressed: bool = False
    """Morphs are smoother and compress better, so a compressed file's length hints at its label."""
    versions: dict[str, str] = Field(default_factory=versions)
    models: dict[str, str] = {}
    """Each model's SHA-256."""
    rejections: dict[str, int] = {}
    steps: list[Step] = []
    """The recipe: every finished change, in order."""
    removed: list[Removed] = []
    members: list["DatasetInfo"] = []
    """The datasets that were merged into this one."""

    @classmethod
    def read(cls, folder: Folder, name: str = INFO) -> "DatasetInfo":
        if not folder.exists(name):
            raise SynmorphError(f"{folder} is not a synmorph dataset: it has no {name}.")
        return cls.parse(folder.read(name), f"{folder}/{name}")

    @classmethod
    def parse(cls, text: str | bytes, file: str) -> "DatasetInfo":
        try:
            document = json.loads(text)
            if document["format_version"] > FORMAT_VERSION:
                raise SynmorphError(
                    f"{file} has format version {document['format_version']}, and this synmorph reads up to "
                    f"{FORMAT_VERSION}. Upgrade synmorph."
                )
            return cls.model_validate(_upgraded(document))
        except (ValueError, KeyError, TypeError, ValidationError) as error:
            raise SynmorphError(f"{file} is damaged: {error}") from error

    def write(self, folder: Folder, name: str = INFO) -> None:
        folder.write(name, self.model_dump_json(indent=2).encode() + b"\n")

    @property
    def encoder(self) -> Callable[[Image], bytes]:
        """The function that turns any of this dataset's images into a file."""
        return functools.partial(encode_png, source_type=self.source_type, compress=self.compressed)

    def is_removed(self, *names: str | None) -> bool:
        """Say whether any of these identities, image ids or hashes of original files was removed."""
        return any(one.holds(name) for one in self.removed for name in names if name)

    def member_of(self, shard: str) -> "DatasetInfo":
        """Return the description of the dataset that made a shard. A merge puts `m<number>-` before its name."""
        merged = re.fullmatch(r"m(\d+)-(.+)", shard) if self.members else None
        return self.members[int(merged[1])].member_of(merged[2]) if merged else self

    def note_removed(self, names: Iterable[str]) -> None:
        self.removed = self.removed or [Removed()]
        latest = self.removed[-1]
        latest.hashes = sorted({*latest.hashes, *map(latest.hash, names)})


def _upgraded(document: dict[str, Any]) -> dict[str, Any]:
    return upgrade_info(document) | {"members": [_upgraded(member) for member in document.get("members", ())]}
