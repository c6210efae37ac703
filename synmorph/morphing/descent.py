"""Gradient descent on a generator's latents."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from synmorph.arrays import Floats
from synmorph.generators.generator import Generator, resize
from synmorph.morphing.loss_settings import LossSettings

BETAS = (0.9, 0.999)

Loss = Callable[[Tensor, Tensor], Tensor]
"""It takes N images in 0..1 and their latents, and gives N losses."""


def descend(
    generator: Generator,
    start: Floats,
    seeds: Sequence[int],
    loss: Loss,
    rates: Sequence[float],
    settings: LossSettings,
    betas: tuple[float, float] = BETAS,
) -> Floats:
    """Take one step of Adam for each learning rate, in W+ where the generator has it, and return flat latents."""
    w = generator.styles(start).clone().requires_grad_()
    noise = generator.noise(seeds)
    optimiser = torch.optim.Adam([w], betas=betas)
    side = min(settings.size, generator.resolution)
    for step, rate in enumerate(rates):
        if settings.exact_every == 1:
            images = resize(generator(w, noise), side)
        elif step % settings.exact_every == 0:
            images, sketch = generator.exact_and_sketch(w, noise, side)
        else:
            images = sketch(w)
        optimiser.zero_grad()
        loss((images + 1) / 2, w).sum().backward()  # a sum, so that no image's steps depend on its batch
        optimiser.param_groups[0]["lr"] = rate
        optimiser.step()
    return w.detach().flatten(1).cpu().numpy()
