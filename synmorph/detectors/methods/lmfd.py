"""Landmark-based face de-morphing (Ferrara et al., TIFS 2018). Taking the probe out of a morph leaves someone else."""

from typing import Annotated

import cv2
from pydantic import Field

from synmorph.detectors.methods.distance import Distance, DistanceSettings
from synmorph.faces.alignment import transform_points
from synmorph.faces.face import Face, FaceImage
from synmorph.morphing.warp import IN_PLACE, Mesh, Window, blend, lay_over, ring


class LmfdSettings(DistanceSettings):
    factor: Annotated[float, Field(ge=0, lt=1)] = 0.5
    """The share that the probe's person is assumed to have in the image."""


class Lmfd(Distance):
    Settings = LmfdSettings
    compares_originals = False

    @property
    def encoding(self) -> str:
        return f"demorphed-{self.settings.factor}-{self.recogniser.fingerprint}"

    def image_to_compare(self, image: FaceImage, probe: FaceImage) -> FaceImage:
        return demorph(image, probe, self.settings.factor)


def demorph(image: FaceImage, probe: FaceImage, factor: float) -> FaceImage:
    """Return the face that gives the image when it is morphed with a share `factor` of the probe, cut out widely."""
    place = lay_over(probe, image)
    shape = (image.face.landmarks - factor * transform_points(probe.face.landmarks, place)) / (1 - factor)
    window = Window.around(anchors := ring(shape), image.image)
    (document, _), (live, present) = Mesh(shape, anchors, window).warp((image, IN_PLACE), (probe, place))
    rest = cv2.addWeighted(document, 1 / (1 - factor), live, -factor / (1 - factor), 0)
    return FaceImage(blend(document, rest, present), Face(shape - (window.left, window.top)))
