import shutil

import numpy as np
import pytest

from synmorph.datasets.dataset import Dataset
from synmorph.detectors.detector import Examples

SMALL = {"backbone": "resnet18.a1_in1k", "size": 32, "images": 32, "batch": 8, "checks": 2}


@pytest.fixture(scope="session")
def small():
    """Settings with which a network trains in a second."""
    return SMALL


@pytest.fixture(scope="session")
def tiny(tiny_dataset):
    return Dataset(tiny_dataset)


@pytest.fixture(scope="session")
def stripes():
    """Train and dev examples that any network can learn: noise, with stripes on the morphs of both tools."""

    def make(seed):
        rng, classes = np.random.default_rng(seed), np.repeat([0, 0, 1, 2], 8)
        crops = rng.integers(60, 120, (len(classes), 32, 32, 3), np.uint8)
        crops[classes > 0, ::4] += 120
        return Examples(crops, classes, np.ones(len(classes)), np.arange(len(classes)))

    return make(0), make(1)


@pytest.fixture
def rewritten(tiny_dataset, tmp_path):
    """Makes a dataset with the tiny one's files and a changed manifest."""

    def rewrite(change, name="other"):
        folder = tmp_path / name
        folder.mkdir()
        for entry in ("images", "dataset.json"):
            (folder / entry).symlink_to(tiny_dataset / entry)
        for table in ("landmarks", "embeddings"):
            shutil.copytree(tiny_dataset / table, folder / table)
        change(Dataset(tiny_dataset).manifest).to_parquet(folder / "manifest.parquet", index=False)
        return folder

    return rewrite
