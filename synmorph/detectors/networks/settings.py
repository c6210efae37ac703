"""The settings of a detector that trains a network on crops of faces."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, Field, NonNegativeFloat, PositiveFloat, PositiveInt

from synmorph.detectors.networks.augmentation import Augmentation
from synmorph.faces.aligned_crop import Size, Zoom
from synmorph.io.settings import Names, Section

_ONE_OR_MORE = (
    BeforeValidator(lambda value: [value] if isinstance(value, int | float) else value),
    Field(min_length=1),
)


class NetworkSettings(Section):
    backbone: str
    """Any name in timm, with the tag of its weights."""
    pretrained: bool = True
    weights: str | None = None
    """A file of the backbone's pretrained weights, in place of timm's."""
    size: Size = 224
    zoom: Zoom = 1
    """At 1 the crop is a recogniser's, from forehead to chin. A larger zoom shows less of the face in finer detail."""
    detail: NonNegativeFloat = 0
    """How much the skin's texture is amplified. Blending weakens it, and an ImageNet network starts out blind to it."""
    images: PositiveInt = 60_000
    """How many images the network sees, unless it stops early."""
    batch: Annotated[int, Field(ge=4)] = 16
    learning_rate: Annotated[Names[PositiveFloat], *_ONE_OR_MORE] = (3e-4,)
    optimiser: Annotated[Names[Literal["adam", "sgd", "rmsprop"]], *_ONE_OR_MORE] = ("adam",)
    """Each optimiser is tried with each learning rate."""
    weight_decay: NonNegativeFloat = 1e-6
    checks: PositiveInt = 10
    """How often the network is measured on dev. Each check leaves a checkpoint."""
    patience: PositiveInt = 4
    """Training stops after this many checks that are no better than the best."""
    augmentation: Augmentation = Augmentation()
