"""The generators that can be named in a config."""

from typing import TYPE_CHECKING

from synmorph.runtime.catalogue import Catalogue, Entry

if TYPE_CHECKING:
    from synmorph.generators.generator import Generator

GENERATORS: "Catalogue[Generator]" = Catalogue(
    "generator",
    {
        "mobilestylegan": Entry("synmorph.generators.mobilestylegan:load", ("mobilestylegan",)),
        "stylegan2": Entry("synmorph.generators.stylegan2:load", ("stylegan2",)),
    },
)
