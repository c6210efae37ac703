"""Read a dataset."""

import os

import pandas as pd

from synmorph.arrays import Floats, Image
from synmorph.datasets.info import DatasetInfo
from synmorph.datasets.manifest import COLUMNS, MANIFEST, ManifestRow
from synmorph.datasets.side_tables import LATENTS, read_vectors
from synmorph.errors import SynmorphError
from synmorph.faces.photo import UnreadablePhoto, read_photo
from synmorph.io.folder import Folder


class Dataset:
    """A dataset folder, local or at an address such as `s3://bucket/name`."""

    def __init__(self, location: str | os.PathLike[str]) -> None:
        self.folder = Folder(location)
        self.info = DatasetInfo.read(self.folder)
        if not self.folder.exists(MANIFEST):
            raise SynmorphError(f"{self.folder} is unfinished: it has no {MANIFEST}. Run its command again to resume.")
        self.manifest: pd.DataFrame = self.folder.read_parquet(MANIFEST).to_pandas()
        if absent := [column for column in COLUMNS if column not in self.manifest]:
            raise SynmorphError(f"{self.folder}/{MANIFEST} lacks the columns {', '.join(absent)}.")

    def __len__(self) -> int:
        return len(self.manifest)

    def __repr__(self) -> str:
        return f"<Dataset {self.folder}: {len(self)} images>"

    @property
    def is_synthetic(self) -> bool:
        """Whether synmorph generated every face. Imported faces are taken to be real people's."""
        return self.info.imported is None

    def split(self, name: str | None) -> pd.DataFrame:
        """The manifest's rows in one split, or all of them."""
        rows = self.manifest[self.manifest["split"] == name] if name else self.manifest
        if rows.empty:
            raise SynmorphError(f"{self.folder} has no split {name!r}, only {', '.join(self.counts().columns)}.")
        return rows

    def image(self, path: str) -> Image:
        """By the manifest's `path`."""
        return read_image(self.folder, path)

    def latents(self) -> dict[str, Floats]:
        """By image id, for the images that a generator made."""
        return read_vectors(self.folder, LATENTS)

    def counts(self) -> pd.DataFrame:
        """Images by split and type."""
        return pd.crosstab(image_types(self.manifest), self.manifest["split"])


def image_types(manifest: pd.DataFrame) -> pd.Series:
    """A morph's method, or a bona fide image's kind."""
    return manifest["method"].fillna(manifest["kind"]).rename("type")


def rows_of(manifest: pd.DataFrame) -> list[ManifestRow]:
    return [ManifestRow.of(record) for record in manifest.to_dict("records")]


def read_image(folder: Folder, path: str) -> Image:
    try:
        return read_photo(folder.read(path))
    except (OSError, UnreadablePhoto) as error:
        raise UnreadablePhoto(f"{path} in {folder} is missing or damaged. Run `synmorph verify`.") from error
