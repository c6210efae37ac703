import zipfile

import numpy as np
import pytest
import torch

from synmorph.generators import mobilestylegan
from synmorph.generators.generator import resize
from synmorph.weights import store


@pytest.fixture(scope="module")
def generator():
    return mobilestylegan.load()


@pytest.fixture(scope="module")
def w(generator):
    return generator.map(np.random.default_rng(0).standard_normal((2, 512)))


@pytest.fixture(scope="module")
def reference():
    """A latent, and what the author's own graphs make of it."""
    import openvino

    core, values = openvino.Core(), [np.random.default_rng(1).standard_normal((1, 512), np.float32)]
    with zipfile.ZipFile(store.path("mobilestylegan")) as wheel:
        for name in ("Mapping", "Synthesis"):
            graph = core.read_model(*(wheel.read(f"random_face/data/{name}Network.{end}") for end in ("xml", "bin")))
            values.append(core.compile_model(graph, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})(values[-1])[0])
    return values


def with_baked_noise(generator, w, activations, monkeypatch):
    monkeypatch.setattr(generator, "activations", activations)
    noise = [
        baked / baked.square().mean().sqrt() for baked in mobilestylegan.baked_noise(mobilestylegan.read_graphs()[1])
    ]
    return generator(torch.tensor(w), noise).numpy()


def test_it_matches_its_authors_graph(generator, reference, monkeypatch):
    z, w, image = reference
    assert np.abs(generator.map(z) - w).max() < 1e-4
    assert np.abs(with_baked_noise(generator, w, torch.float32, monkeypatch) - image).max() < 1e-4


def test_bfloat16_stays_above_40_db(generator, reference, monkeypatch):
    _, w, image = reference
    error = with_baked_noise(generator, w, torch.bfloat16, monkeypatch) - image
    assert 10 * np.log10(2**2 / np.mean(error**2)) > 40


def test_an_image_depends_on_its_seed_and_not_on_its_batch(generator, w):
    together = generator.render(w, [5, 6])
    assert np.array_equal(together[1], generator.render(w[1:], [6])[0])
    difference = np.abs(together[1].astype(int) - generator.render(w[1:], [7])[0]).mean()
    assert 0.2 < difference < 10, "other noise changes the texture, not the picture"


def test_a_batch_gives_what_single_images_do(generator, w, monkeypatch):
    monkeypatch.setattr(generator, "activations", torch.float32)
    batch = generator(torch.tensor(w), generator.noise([1, 2]))
    assert (batch[1:] - generator(torch.tensor(w[1:]), generator.noise([2]))).abs().max() < 1e-3


def test_the_sketch_follows_the_generator(generator, w):
    start, noise = generator.styles(w[:1]).requires_grad_(), generator.noise([0])
    exact, sketch = generator.exact_and_sketch(start, noise, 256)
    moved = start + 0.1 * (generator.styles(w[1:]) - start)
    truth = resize(generator(moved.detach(), noise), 256)
    assert (sketch(moved) - truth).square().mean() < 0.3 * (exact - truth).square().mean()
    [gradient] = torch.autograd.grad(sketch(start).square().mean(), start)
    assert gradient.abs().sum() > 0


def test_the_face_sketch_is_truer_on_the_face_and_leaves_the_corners(generator, w):
    start, noise = generator.styles(w[:1]), generator.noise([0])
    moved = start + 0.2 * (generator.styles(w[1:]) - start)
    before, truth = (resize(generator(latent, noise), 256) for latent in (start, moved))
    same, sketch = generator.face_and_sketch(start, noise, before)
    face, whole = sketch(moved), generator.exact_and_sketch(start, noise, 256)[1](moved)
    errors = [(image - truth)[..., 80:208, 72:184].square().mean() for image in (face, whole)]
    assert errors[0] < errors[1]
    assert torch.allclose(same, before, atol=1e-5) and torch.equal(face[..., :32, :32], before[..., :32, :32])
