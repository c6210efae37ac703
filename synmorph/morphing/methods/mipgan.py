"""MIPGAN-II (Zhang et al., T-BIOM 2021): from the mean latent, descend towards both parents at once."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

import numpy as np
from pydantic import NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from synmorph.morphing.loss_settings import LossSettings
from synmorph.morphing.method import Morph, MorphMethod, ParentPair
from synmorph.morphing.methods.latent import Latent, mixed_latents, render
from synmorph.runtime.executor import Resource
from synmorph.toolkit import Toolkit

if TYPE_CHECKING:
    from torch import Tensor

    from synmorph.morphing.descent import Loss
    from synmorph.morphing.losses import LossNetworks

DECAY, DECAY_EVERY = 0.95, 6
RISE, FALL = 1 / 6, 0.4  # the shares of the steps in which an annealed rate changes
ANNEALED_BETAS = (0.7, 0.9)


class MipganSettings(LossSettings):
    steps: NonNegativeInt = 6
    learning_rate: PositiveFloat = 0.006
    """The default steps are few and short, because longer ones gain only on the recogniser in the loss."""
    anneal: bool = False
    """Whether the rate rises from 0 and falls again, with a shorter memory in Adam. A rate of 0.1 is then stable."""
    batch: PositiveInt = 2
    """How many pairs a shard holds. A GPU optimises them together."""
    identity_weight: NonNegativeFloat = 10
    ms_ssim_weight: NonNegativeFloat = 1
    identity_difference_weight: NonNegativeFloat = 1


class Mipgan(Latent):
    Settings = MipganSettings
    resource = Resource.GPU

    @property
    def batch(self) -> int:
        return self.settings.batch

    @property
    def models(self) -> tuple[str, ...]:
        return (*super().models, *self.settings.models)

    @property
    def loss_recogniser(self) -> str:
        return self.settings.recogniser

    def morph(self, toolkit: Toolkit, pairs: Sequence[ParentPair]) -> list[Morph]:
        # These import torch, which planning a build does without.
        from synmorph.morphing.descent import BETAS, descend
        from synmorph.morphing.losses import LossNetworks
        from synmorph.runtime.devices import in_batches

        settings, generator = self.settings, toolkit.generator(self.generator)
        networks, betas = LossNetworks.load(toolkit, settings), ANNEALED_BETAS if settings.anneal else BETAS
        rates = [settings.learning_rate * _share_of_rate(step, settings) for step in range(settings.steps)]

        def optimise(batch: Sequence[ParentPair]) -> list[Morph]:
            seeds, loss = [pair.seed for pair in batch], objective(networks, settings, batch)
            return render(
                generator, batch, descend(generator, mixed_latents(batch), seeds, loss, rates, settings, betas)
            )

        return in_batches(optimise, pairs, toolkit.device)

    def seconds(self, time: Callable[[MorphMethod], float]) -> float:
        cycle = self.settings.exact_every
        start, after_cycle = (
            time(Mipgan(self.settings.model_copy(update={"steps": steps}), self.generator)) for steps in (0, cycle)
        )
        return start + (after_cycle - start) * self.settings.steps / cycle


def objective(networks: "LossNetworks", settings: MipganSettings, pairs: Sequence[ParentPair]) -> "Loss":
    firsts, seconds = [pair.a for pair in pairs], [pair.b for pair in pairs]
    targets = networks.of_parents(firsts), networks.of_parents(seconds)
    alphas = np.array([pair.alpha for pair in pairs])
    # The morph's face lies between its parents', so its crop does too.
    shares = alphas[:, None, None]
    placements = (1 - shares) * networks.placements(firsts) + shares * networks.placements(seconds)
    alpha = targets[0].pixels.new_tensor(alphas)

    def loss(images: "Tensor", w: "Tensor") -> "Tensor":
        seen = networks.of(images, placements)
        to_a, to_b = (seen.against(target) for target in targets)
        perceptual, identity, structure = (1 - alpha) * to_a + alpha * to_b
        identity_difference = 2 * ((1 - alpha) * to_a[1] - alpha * to_b[1]).abs()
        return (
            settings.perceptual_weight * perceptual
            + settings.identity_weight * identity
            + settings.ms_ssim_weight * structure
            + settings.identity_difference_weight * identity_difference
        )

    return loss


def _share_of_rate(step: int, settings: MipganSettings) -> float:
    if not settings.anneal:
        return DECAY ** (step // DECAY_EVERY)
    return min((step + 1) / (RISE * settings.steps), 1, (settings.steps - step) / (FALL * settings.steps))
