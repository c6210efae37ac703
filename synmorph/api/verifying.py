"""Check a dataset."""

import os

from synmorph.datasets import verify as checks
from synmorph.datasets.contents import Contents
from synmorph.datasets.dataset import Dataset


def verify(dataset: str | os.PathLike[str]) -> checks.Verification:
    """Check every image and side table against its hash, and the manifest for repeats, lost parents and split leaks."""
    return checks.verify(Contents(Dataset(dataset).folder))
