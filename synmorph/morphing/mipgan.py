"""MIPGAN-II (Zhang et al., T-BIOM 2021): from the mean latent, descend towards both parents at once."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor

from synmorph.config import Config, Mipgan
from synmorph.devices import in_batches
from synmorph.morphing.latent import mixed_latents, render
from synmorph.morphing.likeness import Critic
from synmorph.morphing.method import Couple, Morph
from synmorph.toolkit import Toolkit

DECAY, DECAY_EVERY = 0.95, 6


def morph(toolkit: Toolkit, config: Config, couples: Sequence[Couple]) -> list[Morph]:
    return in_batches(lambda batch: _morph(toolkit, config, batch), couples, toolkit.device)


def objective(critic: Critic, settings: Mipgan, couples: Sequence[Couple]) -> Callable[[Tensor], Tensor]:
    """MIPGAN's loss, (N,), as a function of the morphs in 0..1."""
    firsts, seconds = [couple.a for couple in couples], [couple.b for couple in couples]
    targets = critic.of_parents(firsts), critic.of_parents(seconds)
    alphas = np.array([couple.alpha for couple in couples])
    # The morph's face lies between its parents', so its crop does too.
    shares = alphas[:, None, None]
    placements = (1 - shares) * critic.placements(firsts) + shares * critic.placements(seconds)
    alpha = torch.from_numpy(alphas).to(targets[0].pixels)

    def loss(images: Tensor) -> Tensor:
        seen = critic.of(images, placements)
        to_a, to_b = (torch.stack(seen.against(target)) for target in targets)
        perceptual, identity, structure = (1 - alpha) * to_a + alpha * to_b
        identity_difference = 2 * ((1 - alpha) * to_a[1] - alpha * to_b[1]).abs()
        return (
            settings.perceptual_weight * perceptual
            + settings.identity_weight * identity
            + settings.ms_ssim_weight * structure
            + settings.identity_difference_weight * identity_difference
        )

    return loss


def _morph(toolkit: Toolkit, config: Config, couples: Sequence[Couple]) -> list[Morph]:
    settings, generator = config.morphs.mipgan, toolkit.generator(config.models.generator)
    loss = objective(Critic(toolkit, settings), settings, couples)
    start = generator.tensor(mixed_latents(couples)).reshape(len(couples), -1, 512)
    w = start.expand(-1, generator.style_slots, -1).clone().requires_grad_()
    noise = generator.noise([couple.seed for couple in couples])
    optimiser = torch.optim.Adam([w], settings.learning_rate)
    schedule = torch.optim.lr_scheduler.StepLR(optimiser, DECAY_EVERY, DECAY)
    for _ in range(settings.steps):
        optimiser.zero_grad()
        # A sum, so that no pair's steps depend on its batch.
        loss((generator(w, noise) + 1) / 2).sum().backward()
        optimiser.step()
        schedule.step()
    return render(toolkit, config, couples, w.detach().cpu().numpy())
