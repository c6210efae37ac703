"""Morph two photos that belong to no dataset."""

from synmorph.arrays import Image
from synmorph.backbones.perceptual import PERCEPTUAL
from synmorph.config.build import GENERATIVE, Config
from synmorph.faces import locator
from synmorph.faces.face import FaceImage
from synmorph.generators.catalogue import GENERATORS
from synmorph.morphing.method import METHODS, ParentPair
from synmorph.recognition.catalogue import recogniser_models
from synmorph.toolkit import Toolkit


def morph_photos(toolkit: Toolkit, config: Config, method: str, a: FaceImage, b: FaceImage, alpha: float) -> Image:
    if method in GENERATIVE:
        from synmorph.morphing.projection import project

        a, b = project(toolkit, config, [a, b])
    return METHODS.load(method, toolkit, config, [ParentPair(a, b, alpha, config.seed)])[0].image


def morphing_models(config: Config) -> list[str]:
    """The store's files for morphing photos by the config's methods. An unknown name is an error."""
    names = [*locator.MODELS, *(model for method in config.morphs.methods for model in METHODS[method].models)]
    if set(GENERATIVE) & set(config.morphs.methods):
        losses = config.morphs.mipgan
        names += GENERATORS[config.models.generator].models
        names += [*recogniser_models(losses.recogniser), *PERCEPTUAL[losses.perceptual].models]
    return list(dict.fromkeys(names))
