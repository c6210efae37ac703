"""The settings that MIPGAN and projection each have for their losses."""

from typing import Annotated

from pydantic import Field, NonNegativeFloat, PositiveInt

from synmorph.backbones.perceptual import PERCEPTUAL
from synmorph.io.settings import Section
from synmorph.recognition.catalogue import recogniser_models


class LossSettings(Section):
    recogniser: str = "sface"
    """The network of the identity loss. It must give gradients."""
    perceptual: str = "resnet18"
    """The network of the perceptual loss."""
    size: Annotated[int, Field(ge=176, le=1024)] = 256
    """The side at which the losses see the images."""
    exact_every: PositiveInt = 4
    """The whole generator runs at every so many steps, and a cheaper approximation of it between them."""
    perceptual_weight: NonNegativeFloat = 0.1
    """The default suits ResNet-18, whose features have another scale than the paper's VGG-16."""

    @property
    def models(self) -> tuple[str, ...]:
        """The names of the store's files for the two networks."""
        return (*recogniser_models(self.recogniser), *PERCEPTUAL[self.perceptual].models)
