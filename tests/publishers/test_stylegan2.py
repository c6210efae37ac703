import os
import pickle

import numpy as np
import pytest
import torch

from synmorph.errors import SynmorphError
from synmorph.generators import stylegan2
from tests.publishers.nvidia_file import generator_state, write_stylegan2
from tests.publishers.seeded import normal

CHANNELS = [16, 16, 8]
Z = normal("z", 2, 512)
CLAMPS = pytest.mark.parametrize("conv_clamp", [None, 1.5])


def mixed(w):
    """W+ with a different latent in every slot."""
    return w[:, None] + normal("w+", 2, 6, 512, scale=0.5)


def render(state):
    generator = stylegan2.load()
    noise = [value[None, None] for name, value in state.items() if name.endswith("noise_const")]
    w = generator.mapping(Z)
    return torch.cat([generator(w, noise), generator(mixed(w), noise)])


@CLAMPS
def test_images_from_w_and_w_plus_are_nvidias(slot, published, conv_clamp):
    write_stylegan2(slot("stylegan2"), state := generator_state(CHANNELS), conv_clamp)
    np.testing.assert_allclose(render(state), published(f"stylegan2-clamp-{conv_clamp}"), atol=1e-4)


@CLAMPS
@pytest.mark.parametrize("protocol", [3, 4])
def test_against_nvidias_code_and_pickling(slot, peer, published, conv_clamp, protocol):
    peer("stylegan2-ada-pytorch")
    from training.networks import Generator

    options = {"channel_base": 128, "channel_max": 16, "conv_clamp": conv_clamp, "num_fp16_res": 2 if conv_clamp else 0}
    theirs = Generator(512, 0, 512, 16, 3, synthesis_kwargs=options).eval().requires_grad_(False)
    theirs.load_state_dict(state := generator_state(CHANNELS))
    slot("stylegan2").write_bytes(pickle.dumps({"G": theirs, "G_ema": theirs}, protocol))
    ws = theirs.mapping(Z, None)
    images = theirs.synthesis(torch.cat([ws, mixed(ws[:, 0])]), noise_mode="const", force_fp32=True)
    np.testing.assert_allclose(render(state), published(f"stylegan2-clamp-{conv_clamp}", images), atol=1e-4)


def test_an_image_does_not_depend_on_its_batch(slot, monkeypatch):
    monkeypatch.setattr(stylegan2, "LARGE", 8)
    write_stylegan2(slot("stylegan2"), generator_state(CHANNELS))
    generator = stylegan2.load()
    assert (generator.resolution, generator.style_slots) == (16, 6)
    w = generator.map(Z.numpy())
    np.testing.assert_allclose(generator.render(w, [1, 2])[1], generator.render(w[1:], [2])[0], atol=1)
    together = generator(generator.styles(w), generator.noise([1, 2]))
    np.testing.assert_allclose(together[1:], generator(generator.styles(w[1:]), generator.noise([2])), atol=1e-4)


def test_the_gradient_matches_a_finite_difference(slot):
    write_stylegan2(slot("stylegan2"), generator_state(CHANNELS))
    generator = stylegan2.load()
    w, noise = mixed(generator.mapping(Z)).requires_grad_(), generator.noise([1, 2])
    (gradient,) = torch.autograd.grad(generator(w, noise).sum(), w)
    step = 0.003 * gradient / gradient.norm()
    change = (generator(w + step, noise) - generator(w - step, noise)).sum()
    assert change.item() == pytest.approx(2 * (gradient * step).sum().item(), rel=0.02)


def test_a_pickle_that_calls_anything_else_is_refused(slot, tmp_path):
    class MakesFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    slot("stylegan2").write_bytes(pickle.dumps({"G_ema": MakesFolder()}))
    with pytest.raises(SynmorphError, match=r"ffhq\.pkl cannot be read.*mkdir"):
        stylegan2.load()
    assert not (tmp_path / "ran").exists()
