"""The base class of generators, which turn seeds into latents and latents into images."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor, nn

from synmorph.arrays import Floats, Image
from synmorph.generators.mapping import W_DIM, MappingNetwork
from synmorph.generators.noise import normal_noise
from synmorph.runtime.devices import in_batches
from synmorph.runtime.seeds import derive_rng

Sketch = Callable[[Tensor], Tensor]
"""A sketch approximates the generator near one latent. It maps latents to images, with gradients, at less cost."""


class Generator(nn.Module, ABC):
    mapping: MappingNetwork
    latent_size: int = W_DIM
    """A latent has this many values, in Z and in W."""
    resolution: int
    noise_sizes: tuple[int, ...]
    """These are the sides of the layers' noise maps."""
    style_slots: int = 1
    """The generator was trained to take this many latents of W+. It is 1 for a generator that takes only W."""

    @abstractmethod
    def forward(self, w: Tensor, noise: Sequence[Tensor]) -> Tensor:
        """Map (N, 512) or (N, style_slots, 512) latents to (N, 3, resolution, resolution) RGB from about -1 to 1."""

    def exact_and_sketch(self, w: Tensor, noise: Sequence[Tensor], side: int) -> tuple[Tensor, Sketch]:
        """Return the images at `side` pixels, and a sketch for nearby latents. By default it is the whole generator."""

        def exact(w: Tensor) -> Tensor:
            return resize(self(w, noise), side)

        return exact(w), exact

    def face_and_sketch(self, w: Tensor, noise: Sequence[Tensor], rendered: Tensor) -> tuple[Tensor, Sketch]:
        """Do the same for images that are already rendered, at `sketch.SIDE`. Only the face need follow the latent."""
        return self.exact_and_sketch(w, noise, rendered.shape[-1])

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    def tensor(self, array: Floats) -> Tensor:
        return torch.tensor(array, dtype=torch.float32, device=self.device)

    def styles(self, w: Floats) -> Tensor:
        """Return (N, style_slots, 512), from latents in W or in W+, flat or not."""
        return self.tensor(w).reshape(len(w), -1, self.latent_size).expand(-1, self.style_slots, -1)

    def noise(self, seeds: Sequence[int]) -> list[Tensor]:
        """Return a standard normal (N, 1, side, side) map for each layer. No image's noise depends on its batch."""
        areas = [side * side for side in self.noise_sizes]
        maps = normal_noise(seeds, sum(areas), self.device).split(areas, dim=1)
        return [flat.reshape(-1, 1, side, side) for flat, side in zip(maps, self.noise_sizes, strict=True)]

    @torch.inference_mode()
    def map(self, z: Floats) -> Floats:
        """Map (N, 512) in Z to (N, 512) in W, with no truncation."""
        return self.mapping(self.tensor(z)).cpu().numpy()

    def sample(self, rng: np.random.Generator, count: int) -> Floats:
        """Draw `count` latents in W from the distribution that the generator was trained on."""
        return self.map(rng.standard_normal((count, self.latent_size)))

    def mapping_fingerprint(self) -> Floats:
        """Return one fixed sample, which tells this mapping network from every other."""
        return self.sample(derive_rng("mapping fingerprint"), 1)[0]

    @torch.inference_mode()
    def render(self, w: Floats, seeds: Sequence[int]) -> list[Image]:
        """Return an RGB image for each latent, with its seed's noise. On a CPU no pixel depends on the batch."""

        def render_some(places: Sequence[int]) -> list[Image]:
            return to_images(self(self.styles(w[list(places)]), self.noise([seeds[place] for place in places])))

        return in_batches(render_some, range(len(w)), self.device.type)


def resize(images: Tensor, side: int) -> Tensor:
    return images if images.shape[-1] == side else nn.functional.adaptive_avg_pool2d(images, side)


def to_images(batch: Tensor) -> list[Image]:
    pixels = (batch.detach().float() * 127.5).add_(128).clamp_(0, 255).to(torch.uint8)
    return list(pixels.permute(0, 2, 3, 1).contiguous().cpu().numpy())
