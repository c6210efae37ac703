"""What every generator offers: latents from seeds, and images from latents."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor, nn

from synmorph.arrays import Floats, Image
from synmorph.generators.mapping import W_DIM, MappingNetwork
from synmorph.runtime.devices import in_batches
from synmorph.runtime.seeds import derive_rng

Sketch = Callable[[Tensor], Tensor]


class Generator(nn.Module, ABC):
    mapping: MappingNetwork
    latent_size: int = W_DIM
    """How many values a latent has, in Z and in W."""
    resolution: int
    noise_sizes: tuple[int, ...]
    """The side of each layer's noise map."""
    style_slots: int = 1
    """How many latents of W+ the generator was trained to take: 1 if only W."""

    @abstractmethod
    def forward(self, w: Tensor, noise: Sequence[Tensor]) -> Tensor:
        """`w` is (N, 512) or (N, style_slots, 512). Returns (N, 3, resolution, resolution), RGB, about -1 to 1."""

    def exact_and_sketch(self, w: Tensor, noise: Sequence[Tensor], side: int) -> tuple[Tensor, Sketch]:
        """The images at `side` pixels, and a function for nearby latents that is cheaper, where there is one."""

        def exact(w: Tensor) -> Tensor:
            return resize(self(w, noise), side)

        return exact(w), exact

    def face_and_sketch(self, w: Tensor, noise: Sequence[Tensor], rendered: Tensor) -> tuple[Tensor, Sketch]:
        """The same for images that are at hand, at `sketch.SIDE`. Only the face need follow the latent."""
        return self.exact_and_sketch(w, noise, rendered.shape[-1])

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    def tensor(self, array: Floats) -> Tensor:
        return torch.tensor(array, dtype=torch.float32, device=self.device)

    def styles(self, w: Floats) -> Tensor:
        """(N, style_slots, 512), from latents in W or in W+, flat or not."""
        return self.tensor(w).reshape(len(w), -1, self.latent_size).expand(-1, self.style_slots, -1)

    def noise(self, seeds: Sequence[int]) -> list[Tensor]:
        """One standard normal (N, 1, side, side) map per layer. An image's noise depends on its own seed alone."""
        areas = [side * side for side in self.noise_sizes]
        drawn = [torch.randn(sum(areas), generator=torch.Generator().manual_seed(int(seed))) for seed in seeds]
        maps = torch.stack(drawn).to(self.device).split(areas, dim=1)
        return [flat.reshape(-1, 1, side, side) for flat, side in zip(maps, self.noise_sizes, strict=True)]

    @torch.inference_mode()
    def map(self, z: Floats) -> Floats:
        """(N, 512) in Z to (N, 512) in W, with no truncation."""
        return self.mapping(self.tensor(z)).cpu().numpy()

    def sample(self, rng: np.random.Generator, count: int) -> Floats:
        """Draw `count` latents in W from the distribution that the generator was trained on."""
        return self.map(rng.standard_normal((count, self.latent_size)))

    def mapping_fingerprint(self) -> Floats:
        """Return one fixed sample, which tells this mapping network from every other."""
        return self.sample(derive_rng("mapping fingerprint"), 1)[0]

    @torch.inference_mode()
    def render(self, w: Floats, seeds: Sequence[int]) -> list[Image]:
        def render_some(places: Sequence[int]) -> list[Image]:
            return to_images(self(self.styles(w[list(places)]), self.noise([seeds[place] for place in places])))

        return in_batches(render_some, range(len(w)), self.device.type)


def resize(images: Tensor, side: int) -> Tensor:
    return images if images.shape[-1] == side else nn.functional.adaptive_avg_pool2d(images, side)


def to_images(batch: Tensor) -> list[Image]:
    pixels = (batch.detach().float() * 127.5).add_(128).clamp_(0, 255).to(torch.uint8)
    return list(np.ascontiguousarray(pixels.permute(0, 2, 3, 1).cpu().numpy()))
