"""The recognisers that can be named in a config or on the command line."""

from synmorph.catalogue import Catalogue, Entry
from synmorph.recognition.protocol import Recogniser

RECOGNISERS: Catalogue[Recogniser] = Catalogue(
    "recogniser",
    {
        "sface": Entry("synmorph.recognition.sface:load", ("sface",)),
        "dlib": Entry("synmorph.recognition.dlib_resnet:load", ("dlib",)),
    },
)


def load_recogniser(name: str, device: str = "cpu") -> Recogniser:
    return RECOGNISERS.load(name, device)


def recogniser_models(name: str) -> tuple[str, ...]:
    """The store's files that the recogniser needs. An unknown name is an error."""
    return RECOGNISERS[name].models
