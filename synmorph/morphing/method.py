"""What a morph method takes and gives."""

from dataclasses import dataclass
from typing import Literal

from synmorph.arrays import Floats, Image
from synmorph.faces.face import FaceImage
from synmorph.runtime.catalogue import Catalogue, Entry


@dataclass(frozen=True)
class ParentPair:
    a: FaceImage
    b: FaceImage
    alpha: float
    """The share of `b`."""
    seed: int = 0

    @property
    def host(self) -> Literal["a", "b"]:
        """The parent in whose frame a landmark morph is made."""
        return "a" if self.alpha <= 0.5 else "b"


@dataclass(frozen=True)
class Morph:
    image: Image
    background: Literal["a", "b"] | None = None
    latent: Floats | None = None
    alpha: float | None = None
    """If the method chose its own."""
    processing: str | None = None


METHODS: Catalogue[list[Morph]] = Catalogue(
    "morph method",
    {
        "ubo": Entry("synmorph.morphing.methods.ubo:morph"),
        "opencv": Entry("synmorph.morphing.methods.opencv:morph"),
        "varied": Entry("synmorph.morphing.methods.varied:morph"),
        "latent": Entry("synmorph.morphing.methods.latent:morph"),
        "mipgan": Entry("synmorph.morphing.methods.mipgan:morph"),
    },
)
"""Each target takes a `Toolkit`, a `Config` and a sequence of pairs, and gives a morph for each."""
