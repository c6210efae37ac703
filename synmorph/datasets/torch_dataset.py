"""Any dataset as a torch `Dataset`."""

import os
from collections.abc import Callable

import torch
from torch import Tensor

from synmorph.datasets.dataset import Dataset


class MorphDataset(torch.utils.data.Dataset[tuple[Tensor, int]]):
    """Items are (image, label): a (3, H, W) uint8 RGB tensor, and 1 for a morph or 0 for a bona fide image.

    `query` is a pandas query on the manifest, such as `"role == 'enrolment'"`. `rows` holds each item's row.
    """

    def __init__(
        self,
        location: str | os.PathLike[str],
        split: str | None = None,
        query: str | None = None,
        transform: Callable[[Tensor], Tensor] | None = None,
    ) -> None:
        self.dataset = Dataset(location)
        rows = self.dataset.split(split)
        self.rows = (rows.query(query) if query else rows).reset_index(drop=True)
        self.transform = transform

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, index: int) -> tuple[Tensor, int]:
        row = self.rows.iloc[index]
        image = torch.from_numpy(self.dataset.image(row["path"])).permute(2, 0, 1)
        return self.transform(image) if self.transform else image, int(row["label"] == "morph")
