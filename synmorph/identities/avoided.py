"""The people in `identities.avoid`, whom no identity may resemble."""

from collections.abc import Sequence
from pathlib import Path

from synmorph.arrays import Floats
from synmorph.datasets.dataset import Dataset
from synmorph.datasets.features import embedding, gather_features
from synmorph.datasets.info import INFO
from synmorph.datasets.manifest import is_among
from synmorph.errors import FailureToAcquire, SynmorphError
from synmorph.faces.acquisition import acquire
from synmorph.faces.photo import Page, pages_of, photos_in
from synmorph.io.folder import Folder
from synmorph.runtime.executor import Executor
from synmorph.toolkit import Toolkit

PHOTOS_IN_A_TASK = 32


def avoided_embeddings(executor: Executor, location: str, recogniser: str) -> list[Floats]:
    """Embed every photo in a folder, or the bases and imported photos of a dataset."""
    if (folder := Folder(location)).exists(INFO):
        rows = Dataset(location).stored.select(is_among("kind", ["base", "photo"])).to_pandas()
        found = gather_features(executor, folder, rows, [embedding(recogniser)])[0][recogniser]
        if unseen := sorted(set(rows["identity"].dropna()) - set(rows["identity"][rows["id"].isin(list(found))])):
            raise SynmorphError(
                f"In identities.avoid, no photo of {unseen[0]} shows a usable face. Remove that person."
            )
        return [found[key] for key in rows["id"] if key in found]
    photos = [page for file in photos_in(Path(folder.location)) for page in pages_of(file)]
    tasks = [(recogniser, photos[at : at + PHOTOS_IN_A_TASK]) for at in range(0, len(photos), PHOTOS_IN_A_TASK)]
    results = dict(executor.map(_embed, tasks))
    return [vector for place in sorted(results) for vector in results[place]]


def _embed(toolkit: Toolkit, name: str, photos: Sequence[Path | Page]) -> Floats:
    recogniser = toolkit.recogniser(name)
    try:
        faces = (acquire(toolkit.face_locator, photo, str(photo)) for photo in photos)
        return recogniser.embed([recogniser.crop(one.image, one.face) for one in faces])
    except FailureToAcquire as failure:  # passing over it would leave that person unprotected
        raise SynmorphError(f"In identities.avoid, {failure} Mend or remove that photo.") from failure
