"""The tests marked gpu run only with `pytest -m gpu`, and fail there without CUDA."""

import numpy as np
import pytest
import torch

from synmorph import SynmorphError
from synmorph.config.build import load_config
from synmorph.faces.face import FaceImage
from synmorph.morphing.method import ParentPair
from synmorph.recognition.protocol import distance
from synmorph.runtime.devices import choose_device, in_batches
from synmorph.toolkit import Toolkit


def test_a_batch_is_halved_until_it_fits():
    def double(items, room=3):
        if len(items) > room:
            raise torch.OutOfMemoryError
        return [2 * item for item in items]

    assert in_batches(double, range(11), "cuda") == list(range(0, 22, 2))
    with pytest.raises(SynmorphError, match="does not fit"):
        in_batches(lambda items: double(items, room=0), range(11), "cuda")


@pytest.fixture(scope="module")
def gpu():
    return Toolkit(choose_device("cuda"))


@pytest.mark.gpu
def test_the_generator_draws_what_it_does_on_the_cpu(gpu, toolkit):
    w = toolkit.generator("mobilestylegan").map(np.random.default_rng(0).standard_normal((3, 512)))
    here, there = (np.stack(kit.generator("mobilestylegan").render(w, [1, 2, 3])) for kit in (toolkit, gpu))
    assert 10 * np.log10(255**2 / np.mean((here.astype(float) - there) ** 2)) > 40


@pytest.mark.gpu
@pytest.mark.parametrize("name", ["sface", "dlib"])
def test_embeddings_agree_within_the_registrys_slack(gpu, toolkit, portraits, name):
    crops = [toolkit.recogniser(name).crop(image, toolkit.face_locator.find(image)) for image in portraits]
    assert distance(gpu.recogniser(name).embed(crops), toolkit.recogniser(name).embed(crops)).max() < 1e-4


@pytest.mark.gpu
def test_mipgan_optimises_a_batch(gpu, portraits):

    config = load_config()
    a, b, c, d = config.projection.project(gpu, [FaceImage(image, gpu.face_locator.find(image)) for image in portraits])
    sface, morphs = (
        gpu.recogniser("sface"),
        config.method("mipgan").morph(gpu, [ParentPair(a, b, 0.5), ParentPair(c, d, 0.5)]),
    )
    images = [morphs[1].image, c.image, d.image]
    embeddings = sface.embed([sface.crop(image, gpu.face_locator.find(image)) for image in images])
    assert distance(embeddings[0], embeddings[1:]).max() < 0.45
