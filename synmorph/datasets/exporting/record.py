"""`export.json`, which says what an export holds and whether it is finished."""

from pydantic import BaseModel, ValidationError

from synmorph.errors import SynmorphError
from synmorph.io.folder import Folder

RECORD = "export.json"


class ExportRecord(BaseModel):
    synmorph: str
    """The release that wrote it."""
    format: str
    finished: bool
    images: int
    tables: list[str]
    """The Parquet files that together have a row for each image."""
    contents: str
    """A hash of the rows and the options. Only the same export may resume in the folder."""

    @classmethod
    def read(cls, folder: Folder) -> "ExportRecord | None":
        """Return None if the folder holds no export. Another tool's file of this name is not a record."""
        if not folder.exists(RECORD):
            return None
        data = folder.read(RECORD)
        try:
            return cls.model_validate_json(data)
        except ValidationError:
            if b'"synmorph"' not in data:
                return None
            raise SynmorphError(f"{folder}/{RECORD} is damaged. Export again into a new folder.") from None

    def write(self, folder: Folder) -> None:
        folder.write(RECORD, self.model_dump_json(indent=2).encode() + b"\n")
