"""Check a dataset."""

import os

from synmorph.datasets import verify as checks
from synmorph.datasets.dataset import Dataset


def verify(dataset: str | os.PathLike[str]) -> checks.Verification:
    """Every image against its SHA-256, and the manifest for repeated ids, lost parents and shared identities."""
    return checks.verify(Dataset(dataset))
