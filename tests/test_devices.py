"""The `gpu` fixture is a pretend GPU in every run, and a real one with `pytest -m gpu`, which fails without CUDA."""

import copy

import numpy as np
import pytest
import torch

from synmorph import SynmorphError
from synmorph.config.build import load_config
from synmorph.faces.face import FaceImage
from synmorph.identities.inspection import inspect
from synmorph.identities.separation import KnownFaces
from synmorph.identities.steering import steer
from synmorph.morphing.method import ParentPair
from synmorph.recognition.protocol import distance, unit
from synmorph.runtime.devices import choose_device, cuda_problem, in_batches
from synmorph.toolkit import Toolkit
from tests.conftest import neutral_latents
from tests.tagged_gpu import TaggedGpu, WrongDevice


def test_a_batch_suits_the_device_and_is_halved_until_it_fits():
    def double(items, room=3):
        sizes.append(len(items))
        if len(items) > room:
            raise torch.OutOfMemoryError
        return [2 * item for item in items]

    for device, expected in (("cuda", [11, 6, 3, 3, 3, 2]), ("cpu", [1] * 11)):
        sizes = []
        assert in_batches(double, range(11), device) == list(range(0, 22, 2))
        assert sizes == expected
    with pytest.raises(SynmorphError, match="does not fit"):
        in_batches(lambda items: double(items, room=0), range(11), "cuda")


def test_the_default_device_is_one_that_torch_can_compute_on():
    assert choose_device() == ("cpu" if cuda_problem() else "cuda")
    assert torch.ones(1, device=choose_device()).item() == 1
    with pytest.raises(SynmorphError, match="no device 'cuda:99'"):
        choose_device("cuda:99")


@pytest.mark.parametrize("name", ["sface", "dlib"])
def test_a_recogniser_turns_tf32_off_while_it_embeds(toolkit, name):
    def precisions():
        return torch.backends.cudnn.conv.fp32_precision, torch.backends.cuda.matmul.fp32_precision

    network, before, during = toolkit.recogniser(name), precisions(), []
    with network.register_forward_pre_hook(lambda *_: during.append(precisions())):
        network.embed([np.zeros((network.size, network.size, 3), np.uint8)])
    assert during == [("ieee", "ieee")]
    assert precisions() == before != during[0]


def test_the_pretend_gpu_refuses_what_a_real_one_would():
    with TaggedGpu():
        layer, here = torch.nn.Linear(2, 2).to("cuda"), torch.ones(2)
        there = layer(here.to("cuda")) * torch.tensor(2.0) + torch.zeros(2, device=layer.bias.device)
        there.sum().backward()
        assert there.is_cuda and layer.weight.grad.is_cuda and not here.is_cuda
        assert there.detach().cpu().numpy().shape == (2,)
        for mistake in (lambda: layer(here), lambda: torch.cat([here, there]), lambda: there[:1].detach().numpy()):
            with pytest.raises(WrongDevice):
                mistake()


@pytest.fixture(params=["pretend", pytest.param("real", marks=pytest.mark.gpu)])
def gpu(request, toolkit, portraits):
    """A toolkit on the GPU. It comes after the CPU's fixtures, so that they are made outside the pretence."""
    if request.param == "real":
        yield Toolkit(choose_device("cuda"))
        return
    with TaggedGpu() as pretend:
        yield Toolkit("cuda")
    assert pretend.operations, "nothing ran on the GPU"


def test_the_generator_draws_what_it_does_on_the_cpu(gpu, toolkit, monkeypatch):
    noise = toolkit.generator("mobilestylegan").noise  # each kind of device draws its own, so give both the CPU's
    monkeypatch.setattr(gpu.generator("mobilestylegan"), "noise", lambda seeds: [n.to("cuda") for n in noise(seeds)])
    w = gpu.generator("mobilestylegan").map(np.random.default_rng(0).standard_normal((2, 512)))
    here, there = (np.stack(kit.generator("mobilestylegan").render(w, [1, 2])) for kit in (toolkit, gpu))
    assert np.mean((here.astype(float) - there) ** 2) < 255**2 / 10**3.8  # over 38 dB


@pytest.mark.parametrize("name", ["sface", "dlib"])
def test_embeddings_are_as_exact_as_float32_allows(gpu, toolkit, portraits, name):
    """The error is taken of the vectors, since a cosine between two nearly equal ones hides it."""
    network = copy.deepcopy(toolkit.recogniser(name)).double()
    crops = [network.crop(image, toolkit.face_locator.find(image)) for image in portraits[:2]]

    def error(embeddings):
        return (np.linalg.norm(embeddings - exact, axis=1) / np.linalg.norm(exact, axis=1)).max()

    exact = network(network.batch(crops).double()).numpy()
    for layer in network.modules():
        if isinstance(layer, torch.nn.Conv2d) and layer.groups == 1:
            layer.register_forward_pre_hook(lambda _, inputs: inputs[0].half().double())  # TF32's 10 bits
    assert error(gpu.recogniser(name).embed(crops)) < 2e-5 < error(network(network.batch(crops).double()).numpy())


def test_a_candidate_is_steered_away_from_a_known_face(gpu):
    models = gpu.face_models(load_config().models)
    own, other = neutral_latents(gpu, [("male", 0), ("male", 2)])
    sample, near = inspect(models, np.stack([own, (own + other) / 2]), [0, 0])
    steered = steer(models, sample, 0, 5, KnownFaces(unit(near.embedding[None]), 0.5))
    [after] = inspect(models, steered[None], [0])
    assert distance(after.embedding, near.embedding) > distance(sample.embedding, near.embedding) + 0.05


def test_photos_are_projected_and_a_batch_of_them_is_morphed_by_mipgan(gpu, portraits):
    config = load_config(settings={"morphs.projection_steps": 1, "morphs.mipgan": {"steps": 2}})
    a, b = config.projection.project(gpu, [FaceImage(image, gpu.face_locator.find(image)) for image in portraits[:2]])
    pairs = [ParentPair(a, b, 0.5), ParentPair(b, a, 0.3)]
    start, morphs = config.method("latent").morph(gpu, pairs[:1]), config.method("mipgan").morph(gpu, pairs)
    sface, images = gpu.recogniser("sface"), [a.image, b.image, start[0].image, morphs[0].image]
    first, second, *made = sface.embed([sface.crop(image, gpu.face_locator.find(image)) for image in images])
    before, after = (distance(embedding, np.stack([first, second])).mean() for embedding in made)
    assert after < before
