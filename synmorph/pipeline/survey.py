"""Render and measure the samples that directions are fitted on."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from synmorph.arrays import Floats, Image
from synmorph.datasets.card import thumbnail
from synmorph.generators import calibration
from synmorph.runtime.executor import Executor
from synmorph.runtime.progress import progress
from synmorph.toolkit import Models, Toolkit

BATCH = 8


def latent_space(toolkit: Toolkit, models: Models) -> tuple[Floats, Floats, Floats]:
    return calibration.prior(toolkit.generator(models.generator))


def survey(
    executor: Executor, models: Models, mean: Floats, samples: int, pictured: int
) -> tuple[Floats, pd.DataFrame, list[Image]]:
    """Return each sample's latent and measurements, and thumbnails of the first `pictured`."""
    batches = [range(start, min(start + BATCH, samples)) for start in range(0, samples, BATCH)]
    results = {}
    with progress("Samples", samples) as advance:
        for place, result in executor.map(_survey, [(models, mean, numbers, pictured) for numbers in batches]):
            results[place] = result
            advance(len(batches[place]))
    latents, measurements, thumbnails = zip(*(results[place] for place in sorted(results)), strict=True)
    rows = [row for batch in measurements for row in batch]
    return np.concatenate(latents), pd.DataFrame(rows), [image for batch in thumbnails for image in batch]


def _survey(
    toolkit: Toolkit, models: Models, mean: Floats, numbers: Sequence[int], pictured: int
) -> tuple[Floats, list[dict[str, float]], list[Image]]:
    w, images = calibration.render_samples(toolkit.generator(models.generator), mean, numbers)
    measurements = [calibration.measure(image, toolkit.face_locator, toolkit.pose(models.pose)) for image in images]
    return w, measurements, [thumbnail(image) for n, image in zip(numbers, images, strict=True) if n < pictured]
