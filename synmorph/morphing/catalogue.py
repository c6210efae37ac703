"""The morph methods that can be named in a config, on the command line or in a request."""

from synmorph.morphing.method import MorphMethod
from synmorph.runtime.catalogue import Catalogue, Entry

METHODS: Catalogue[MorphMethod] = Catalogue(
    "morph method",
    {
        "ubo": Entry("synmorph.morphing.methods.ubo:Ubo"),
        "opencv": Entry("synmorph.morphing.methods.opencv:Opencv"),
        "varied": Entry("synmorph.morphing.methods.varied:Varied"),
        "latent": Entry("synmorph.morphing.methods.latent:Latent"),
        "mipgan": Entry("synmorph.morphing.methods.mipgan:Mipgan"),
    },
)
