"""Networks whose feature maps say how alike two images look. Each maps RGB in 0..1 to a list of maps."""

from typing import TYPE_CHECKING

from synmorph.runtime.catalogue import Catalogue, Entry

if TYPE_CHECKING:
    from torch import nn

PERCEPTUAL: "Catalogue[nn.Module]" = Catalogue(
    "perceptual network",
    {
        "resnet18": Entry("synmorph.backbones.resnet18:load", ("resnet18",)),
        "vgg16": Entry("synmorph.backbones.vgg16:load", ("vgg16",)),
    },
)
