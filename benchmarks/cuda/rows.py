"""Each row gives two ways to do some items of work: plain eager torch, and the project's own code."""

from collections.abc import Callable
from copy import deepcopy
from functools import partial
from itertools import count
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np
import timm
import torch
from torch.nn import functional as F

from benchmarks.cuda.plain_stylegan2 import synthesise
from benchmarks.cuda.seeded import SeededToolkit, face_images
from synmorph.detectors.detector import Examples
from synmorph.detectors.methods.classifier import MorphHRNet
from synmorph.detectors.networks.augmentation import Augmentation
from synmorph.detectors.networks.loop import TrainingLoop
from synmorph.generators.generator import to_images
from synmorph.morphing.method import ParentPair
from synmorph.morphing.methods.mipgan import Mipgan, MipganSettings

STEPS = 4  # of MIPGAN and of training. It is one cycle of exact and approximate renders


class Work(NamedTuple):
    run: Callable[[], Any]
    items: int


class Row(NamedTuple):
    plain: Work
    ours: Work
    note: str


def render(name: str, toolkit: SeededToolkit, batch: int) -> Row:
    """The plain side draws one image at a time."""
    generator, forward = toolkit.generator(name), toolkit.generator(name)
    if name == "stylegan2":
        state = {key: value.to(toolkit.device) for key, value in toolkit.stylegan2_state.items()}
        forward = partial(synthesise, state)
    latents = generator.sample(np.random.default_rng(0), batch)
    plain = Work(torch.no_grad()(lambda: to_images(forward(generator.tensor(latents[:1]), generator.noise([0])))), 1)
    ours = Work(lambda: generator.render(latents, range(batch)), batch)
    apart = np.abs(plain.run()[0].astype(int) - ours.run()[0]).mean()
    return Row(plain, ours, f"an image; pixels differ by {apart:.2f} of 255 on average")


def embed(name: str, toolkit: SeededToolkit, batch: int) -> Row:
    """The plain side embeds one crop at a time, in torch's default precision."""
    network = toolkit.recogniser(name)
    crops = list(np.random.default_rng(0).integers(256, size=(8 * batch, network.size, network.size, 3), dtype="u1"))
    plain = Work(torch.no_grad()(lambda: network(network.batch(crops[:1])).cpu().numpy()), 1)
    ours = Work(lambda: network.embed(crops), len(crops))
    exact = deepcopy(network).double()(network.batch(crops[:1]).double())[0].cpu().numpy()
    errors = [np.linalg.norm(side.run()[0] - exact) / np.linalg.norm(exact) for side in (plain, ours)]
    return Row(plain, ours, f"a crop; relative error {errors[1]:.0e}, plain {errors[0]:.0e}")


def mipgan(name: str, toolkit: Any, batch: int) -> Row:
    """The plain side takes one pair at a time, with the whole generator and the losses at 1024 px in every step."""
    a, b = face_images(toolkit.generator(name), 2)
    pairs = [ParentPair(a, b, 0.5, seed) for seed in range(max(batch // 2, 1))]
    plain = Mipgan(MipganSettings(steps=STEPS, size=1024, exact_every=1), name)
    ours = Mipgan(MipganSettings(steps=STEPS), name)
    return Row(
        Work(lambda: plain.morph(toolkit, pairs[:1]), STEPS),
        Work(lambda: ours.morph(toolkit, pairs), STEPS * len(pairs)),
        "a step of one morph, with its share of the start and the last render",
    )


def train(backbone: str, toolkit: Any, batch: int) -> Row:
    """The plain side is the usual loop in float32. Neither side augments, since that takes OpenCV."""
    batch = max(2 * batch, 4)
    crops, classes = np.random.default_rng(0).integers(256, size=(batch, 224, 224, 3), dtype="u1"), np.arange(batch) % 2
    network = timm.create_model(backbone, num_classes=2).to(toolkit.device)
    optimiser = torch.optim.Adam(network.parameters())

    def plain() -> None:
        images = torch.from_numpy(crops).permute(0, 3, 1, 2).contiguous().div(255).to(toolkit.device)
        loss = F.cross_entropy(network(images), torch.from_numpy(classes).to(toolkit.device))
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        loss.item()

    unchanged = Augmentation(**dict.fromkeys(Augmentation.__annotations__, 0))
    settings = MorphHRNet.Settings(backbone=backbone, size=224, pretrained=False, batch=batch, augmentation=unchanged)
    examples = Examples(crops, classes, np.ones(batch), np.arange(batch))
    no_checkpoint: Any = SimpleNamespace(exists=lambda _: False)
    loop, steps = TrainingLoop(MorphHRNet(toolkit, settings), examples, examples, 0, no_checkpoint), count()
    ours = Work(lambda: loop.train_steps([next(steps) for _ in range(STEPS)]).item(), STEPS * batch)
    return Row(Work(plain, batch), ours, f"an image, in batches of {batch}")


ROWS: dict[str, Callable[[Any, int], Row]] = {
    "mobilestylegan": partial(render, "mobilestylegan"),
    "stylegan2": partial(render, "stylegan2"),
    "sface": partial(embed, "sface"),
    "dlib": partial(embed, "dlib"),
    "mipgan-mobilestylegan": partial(mipgan, "mobilestylegan"),
    "mipgan-stylegan2": partial(mipgan, "stylegan2"),
    "training": partial(train, "efficientnet_b0"),
}
