"""MIPGAN-II (Zhang et al., T-BIOM 2021): from the mean latent, descend towards both parents at once."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from synmorph.config.build import Config, Mipgan
from synmorph.morphing.descent import Loss, descend
from synmorph.morphing.likeness import Critic
from synmorph.morphing.method import Couple, Morph
from synmorph.morphing.methods.latent import mixed_latents, render
from synmorph.runtime.devices import in_batches
from synmorph.toolkit import Toolkit

DECAY, DECAY_EVERY = 0.95, 6
RISE, FALL = 1 / 6, 0.4  # the shares of the steps in which an annealed rate changes


def morph(toolkit: Toolkit, config: Config, couples: Sequence[Couple]) -> list[Morph]:
    return in_batches(lambda batch: _morph(toolkit, config, batch), couples, toolkit.device)


def objective(critic: Critic, settings: Mipgan, couples: Sequence[Couple]) -> Loss:
    firsts, seconds = [couple.a for couple in couples], [couple.b for couple in couples]
    targets = critic.of_parents(firsts), critic.of_parents(seconds)
    alphas = np.array([couple.alpha for couple in couples])
    # The morph's face lies between its parents', so its crop does too.
    shares = alphas[:, None, None]
    placements = (1 - shares) * critic.placements(firsts) + shares * critic.placements(seconds)
    alpha = torch.from_numpy(alphas).to(targets[0].pixels)

    def loss(images: Tensor, w: Tensor) -> Tensor:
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
    rates = [settings.learning_rate * _share_of_rate(step, settings) for step in range(settings.steps)]
    latents = descend(generator, mixed_latents(couples), [couple.seed for couple in couples], loss, rates, settings)
    return render(toolkit, config, couples, latents)


def _share_of_rate(step: int, settings: Mipgan) -> float:
    if not settings.anneal:
        return DECAY ** (step // DECAY_EVERY)
    return min((step + 1) / (RISE * settings.steps), 1, (settings.steps - step) / (FALL * settings.steps))
