"""Moved to `synmorph.datasets.features`."""

from collections.abc import Sequence

import pandas as pd

from synmorph.datasets import features as moved
from synmorph.evaluation.features import PORTRAIT, QUALITY, SURFACE, measure
from synmorph.io.folder import Folder
from synmorph.runtime.executor import Executor
from synmorph.toolkit import Toolkit

Features = moved.Features


def gather_features(
    pool: Executor, folder: Folder, rows: pd.DataFrame, names: Sequence[str], toolkit: Toolkit | None = None
) -> tuple[Features, int]:
    features = [measure(name) if name in (PORTRAIT, SURFACE, *QUALITY) else moved.embedding(name) for name in names]
    return moved.gather_features(pool, folder, rows, features, toolkit)
