import numpy as np
import pytest

from synmorph.datasets.side_tables import LANDMARKS
from synmorph.identities.inspection import inspect, measure_sample, render_samples
from synmorph.toolkit import Models
from tests.conftest import neutral_latents


@pytest.mark.parametrize("at_gate", [[], [8]])
def test_a_sample_comes_back_alone_from_its_stored_latent(toolkit, at_gate):
    models, latents = toolkit.face_models(Models()), neutral_latents(toolkit, [("female", 0), ("male", 0)])
    sample = inspect(models, latents, [7, 8], at_gate=at_gate)[1]
    [image] = render_samples(models, latents[1:].astype(np.float32), [8], at_gate)
    assert np.array_equal(image, sample.image)
    vectors = measure_sample(models, image)
    assert np.array_equal(vectors.pop(LANDMARKS), sample.face.landmarks)
    [(table, embedding)] = vectors.items()
    np.testing.assert_allclose(embedding, sample.vectors[table], atol=1e-4)
