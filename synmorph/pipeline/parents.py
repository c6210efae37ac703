"""Read the stored images that other images are made from."""

from typing import NamedTuple

from synmorph.arrays import Floats, Image
from synmorph.datasets.integrity import read_checked_image
from synmorph.datasets.manifest import RECONSTRUCTED, ManifestRow
from synmorph.datasets.side_tables import LANDMARKS, LATENTS, read_vectors
from synmorph.faces.face import Face, FaceImage
from synmorph.io.folder import Folder

PROJECTION = "projection"


class StoredParent(NamedTuple):
    """What a task is told of a parent image. A mated sample's vectors are left for the worker to read."""

    row: ManifestRow
    landmarks: Floats | None = None
    latent: Floats | None = None

    def read(self, folder: Folder, with_latent: bool) -> FaceImage:
        row, landmarks, latent = self
        shard, key = f"{row.kind}-{row.identity}", row.id
        landmarks = read_vectors(folder, LANDMARKS, [shard])[key] if landmarks is None else landmarks
        if with_latent and latent is None:
            shard, key = (f"{PROJECTION}-{key}", f"{key}-{RECONSTRUCTED}") if row.kind == "photo" else (shard, key)
            latent = read_vectors(folder, LATENTS, [shard])[key]
        return FaceImage(read_row(folder, row), Face(landmarks.reshape(68, 2).astype(float)), latent)


def read_row(folder: Folder, row: ManifestRow) -> Image:
    """Read a row's image. A damaged one is refused, since all that is made from it would be wrong."""
    return read_checked_image(folder, row.path, row.sha256)
