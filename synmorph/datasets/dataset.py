"""Read a dataset."""

import os
from functools import cached_property

import pandas as pd

from synmorph.arrays import Floats, Image
from synmorph.datasets.info import DatasetInfo
from synmorph.datasets.manifest import MANIFEST, Manifest, ManifestRow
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
            raise SynmorphError(
                f"{self.folder} is unfinished: it has no {MANIFEST}. "
                "Run its command again to resume, or `synmorph repair` if the file was lost."
            )
        self.stored = Manifest(self.folder)

    @cached_property
    def manifest(self) -> pd.DataFrame:
        """A row for each image, as the dataset was when it was opened."""
        return self.stored.select().to_pandas()

    def __len__(self) -> int:
        return len(self.stored)

    def __repr__(self) -> str:
        return f"<Dataset {self.folder}: {len(self)} images>"

    @property
    def is_synthetic(self) -> bool:
        """Whether synmorph generated every face. Imported faces are taken to be real people's."""
        return self.info.imported is None

    def split(self, name: str | None) -> pd.DataFrame:
        """Return the manifest's rows in one split, or all of them."""
        rows = self.manifest[self.manifest["split"] == name] if name else self.manifest
        if rows.empty:
            raise SynmorphError(f"{self.folder} has no split {name!r}, only {', '.join(self.counts().columns)}.")
        return rows

    def image(self, path: str) -> Image:
        """Read the image at a `path` of the manifest."""
        return read_image(self.folder, path)

    def latents(self) -> dict[str, Floats]:
        """Return the latent of each image that a generator made, by its id."""
        return read_vectors(self.folder, LATENTS)

    def counts(self) -> pd.DataFrame:
        """Return the number of images of each type in each split."""
        tally = self._tally[0]
        return tally.groupby([image_types(tally), "split"])["count_all"].sum().unstack(fill_value=0)

    def morph_counts(self) -> dict[str, int]:
        return self._tally[0].groupby("method", sort=False)["count_all"].sum().to_dict()

    def identities(self) -> list[str]:
        return self._tally[1]

    @cached_property
    def _tally(self) -> tuple[pd.DataFrame, list[str]]:
        """Count in one pass, so that a manifest of millions of rows is never unpacked whole."""
        keys, tallies, people = ["method", "kind", "split"], [], dict[str, None]()
        for batch in self.stored.batches([*keys, "identity"]):
            tallies.append(batch.group_by(keys, use_threads=False).aggregate([([], "count_all")]).to_pandas())
            people |= dict.fromkeys(batch["identity"].drop_null().unique().to_pylist())
        return pd.concat(tallies or [pd.DataFrame(columns=[*keys, "count_all"])], ignore_index=True), list(people)


def image_types(manifest: pd.DataFrame) -> pd.Series:
    """Return each row's type, which is a morph's method or a bona fide image's kind."""
    return manifest["method"].fillna(manifest["kind"]).rename("type")


def rows_of(manifest: pd.DataFrame) -> list[ManifestRow]:
    return [ManifestRow.of(record) for record in manifest.to_dict("records")]


def read_image(folder: Folder, path: str) -> Image:
    try:
        return read_photo(folder.read(path))
    except (OSError, UnreadablePhoto) as error:
        raise UnreadablePhoto(f"{path} in {folder} is missing or damaged. Run `synmorph repair`.") from error
