"""MIPGAN-II (Zhang et al., T-BIOM 2021): from the mean latent, descend towards both parents at once."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from synmorph.config.build import Config, Mipgan
from synmorph.morphing.descent import Loss, descend
from synmorph.morphing.losses import LossNetworks
from synmorph.morphing.method import Morph, ParentPair
from synmorph.morphing.methods.latent import mixed_latents, render
from synmorph.runtime.devices import in_batches
from synmorph.toolkit import Toolkit

DECAY, DECAY_EVERY = 0.95, 6
RISE, FALL = 1 / 6, 0.4  # the shares of the steps in which an annealed rate changes


def morph(toolkit: Toolkit, config: Config, pairs: Sequence[ParentPair]) -> list[Morph]:
    return in_batches(lambda batch: _morph(toolkit, config, batch), pairs, toolkit.device)


def objective(networks: LossNetworks, settings: Mipgan, pairs: Sequence[ParentPair]) -> Loss:
    firsts, seconds = [pair.a for pair in pairs], [pair.b for pair in pairs]
    targets = networks.of_parents(firsts), networks.of_parents(seconds)
    alphas = np.array([pair.alpha for pair in pairs])
    # The morph's face lies between its parents', so its crop does too.
    shares = alphas[:, None, None]
    placements = (1 - shares) * networks.placements(firsts) + shares * networks.placements(seconds)
    alpha = torch.from_numpy(alphas).to(targets[0].pixels)

    def loss(images: Tensor, w: Tensor) -> Tensor:
        seen = networks.of(images, placements)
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


def _morph(toolkit: Toolkit, config: Config, pairs: Sequence[ParentPair]) -> list[Morph]:
    settings, generator = config.morphs.mipgan, toolkit.generator(config.models.generator)
    loss = objective(LossNetworks(toolkit, settings), settings, pairs)
    rates = [settings.learning_rate * _share_of_rate(step, settings) for step in range(settings.steps)]
    latents = descend(generator, mixed_latents(pairs), [pair.seed for pair in pairs], loss, rates, settings)
    return render(toolkit, config, pairs, latents)


def _share_of_rate(step: int, settings: Mipgan) -> float:
    if not settings.anneal:
        return DECAY ** (step // DECAY_EVERY)
    return min((step + 1) / (RISE * settings.steps), 1, (settings.steps - step) / (FALL * settings.steps))
