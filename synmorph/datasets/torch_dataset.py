"""A dataset's trials as torch `Dataset`s: single images, or images with their probes."""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

import pandas as pd
import torch
from torch import Tensor

from synmorph.arrays import Floats
from synmorph.datasets.dataset import Dataset
from synmorph.datasets.feature_cache import FeatureCache
from synmorph.datasets.features import gather_features
from synmorph.datasets.integrity import read_checked_image
from synmorph.datasets.side_tables import LANDMARKS
from synmorph.datasets.trials import ATTEMPTS, detection_trials
from synmorph.errors import SynmorphError
from synmorph.faces.aligned_crop import Size, Zoom, aligned_crop
from synmorph.faces.face import Face, FaceImage
from synmorph.io.settings import Section, validate
from synmorph.runtime.executor import Resource
from synmorph.runtime.progress import say
from synmorph.toolkit import shared_toolkit

R = TypeVar("R")
Transform = Callable[[Tensor], Tensor]


class MorphDataset(torch.utils.data.Dataset[tuple[Tensor, int]]):
    """Items are (image, label): a (3, H, W) uint8 RGB tensor, and 1 for a morph or 0 for a bona fide image.

    Both classes are the same kind of photo, so probes are left out. `all_photos` keeps every imported photo. `query`
    is a pandas query on the manifest that narrows this choice, unless it names `role` or `kind`: then it chooses among
    all the images. With `crop`, an image is the aligned face of that many pixels, and one with no usable face is left
    out. `rows` holds each item's row of the manifest.
    """

    def __init__(
        self,
        location: str | os.PathLike[str],
        split: str | None = None,
        query: str | None = None,
        transform: Transform | None = None,
        *,
        crop: int | None = None,
        zoom: float = 1,
        all_photos: bool = False,
    ) -> None:
        self.dataset, self.transform = Dataset(location), transform
        rows = self.dataset.split(split)
        chosen = rows.query(query) if query else rows
        if not re.search(r"\b(role|kind)\b", query or ""):
            # Bona fides must be like the morphs that the query keeps, if it keeps any.
            others = (rows["label"] == "morph") & ~rows["id"].isin(chosen["id"]) & (chosen["label"] == "morph").any()
            trials = detection_trials(rows[~others], differential=False, all_photos=all_photos)
            chosen = chosen[chosen["id"].isin(trials["image_id"])]
        self._images = _Images(self.dataset, chosen["id"], crop, zoom)
        self.rows = chosen[self._images.usable(chosen["id"])].reset_index(drop=True)

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, index: int) -> tuple[Tensor, int]:
        row = self.rows.iloc[index]
        return self._images.read(row["id"], self.transform), int(row["label"] == "morph")


class DifferentialDataset(torch.utils.data.Dataset[tuple[Tensor, Tensor, int]]):
    """Items are (image, probe, label): a document photo, a live photo of one of its people, and 1 for a morph.

    The images and `crop` are as for `MorphDataset`. Each person gives up to `attempts` probes. `rows` holds each
    item's trial, and `query` is a pandas query on those, such as `"probe_kind == 'ifgd'"`.
    """

    def __init__(
        self,
        location: str | os.PathLike[str],
        split: str | None = None,
        query: str | None = None,
        transform: Transform | None = None,
        *,
        crop: int | None = None,
        zoom: float = 1,
        attempts: int = ATTEMPTS,
    ) -> None:
        self.dataset, self.transform = Dataset(location), transform
        trials = detection_trials(self.dataset.split(split), differential=True, attempts=attempts)
        if trials.empty:
            raise SynmorphError(f"Nobody in {self.dataset.folder} has both an enrolment image and a probe.")
        trials = trials.query(query) if query else trials
        self._images = _Images(self.dataset, pd.concat([trials["image_id"], trials["probe_id"]]), crop, zoom)
        usable = self._images.usable(trials["image_id"]) & self._images.usable(trials["probe_id"])
        self.rows = trials[usable].reset_index(drop=True)

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, index: int) -> tuple[Tensor, Tensor, int]:
        row = self.rows.iloc[index]
        image, probe = (self._images.read(row[column], self.transform) for column in ("image_id", "probe_id"))
        return image, probe, int(row["label"] == "morph")


class _Crop(Section):
    crop: Size | None
    zoom: Zoom


class _Images:
    """Reads some of a dataset's images by id, whole or as aligned crops. Each file's hash is checked as it is read."""

    def __init__(self, dataset: Dataset, ids: pd.Series, crop: int | None, zoom: float) -> None:
        self._folder, self._settings = dataset.folder, validate(_Crop, {"crop": crop, "zoom": zoom})
        rows = dataset.manifest[dataset.manifest["id"].isin(ids)]
        self._files = rows.set_index("id")[["path", "sha256"]]
        self._landmarks = self._find_landmarks(rows) if crop else {}

    def usable(self, ids: pd.Series) -> pd.Series:
        return ids.isin(list(self._landmarks)) if self._settings.crop else ids.notna()

    def read(self, key: str, transform: Transform | None) -> Tensor:
        image = read_checked_image(self._folder, *self._files.loc[key])
        if self._settings.crop:
            face = Face(self._landmarks[key].reshape(68, 2).astype(float))
            image = aligned_crop(FaceImage(image, face), self._settings.crop, self._settings.zoom)
        tensor = torch.from_numpy(image).permute(2, 0, 1)
        return transform(tensor) if transform else tensor

    def _find_landmarks(self, rows: pd.DataFrame) -> dict[str, Floats]:
        """Only the images with no cached landmarks are read now, so that a large dataset opens at once."""
        cached = FeatureCache(self._folder, LANDMARKS).read(rows["sha256"].tolist())
        known = rows["sha256"].isin(list(cached))
        found = {key: cached[sha256] for key, sha256 in rows.loc[known, ["id", "sha256"]].to_numpy()}
        if not known.all():
            found |= gather_features(_ThisProcess(), self._folder, rows[~known], [])[0][LANDMARKS]
        usable = {key: points for key, points in found.items() if points.size}
        if len(usable) < len(rows):
            say(f"{len(rows) - len(usable):,} of {len(rows):,} images have no usable face, and are left out.")
        return usable


class _ThisProcess:
    """An executor without workers, since a torch `Dataset` must not start a cluster."""

    def map(
        self, job: Callable[..., R], tasks: Iterable[tuple[Any, ...]], resource: Resource = Resource.GPU_SHARE
    ) -> Iterator[tuple[int, R]]:
        return enumerate(job(shared_toolkit("cpu"), *task) for task in tasks)

    def actor(self, kind: Callable[..., R], *arguments: Any) -> R:
        return kind(*arguments)
