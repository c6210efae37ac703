"""Landmark-based face de-morphing (Ferrara et al., TIFS 2018). Taking the probe out of a morph leaves someone else."""

from typing import Annotated

import cv2
from pydantic import Field

from synmorph.detectors.methods.distance import Distance, DistanceSettings
from synmorph.faces.alignment import transform_points
from synmorph.faces.face import Face, FaceImage
from synmorph.morphing.warp import IN_PLACE, Mesh, Window, blend, lay_over, ring

MARGIN = 1.5


class LmfdSettings(DistanceSettings):
    factor: Annotated[float, Field(ge=0, lt=1)] = 0.5
    """The share that the probe's person is assumed to have in the image."""
    margin: Annotated[float, Field(ge=1, le=4)] = MARGIN
    """The size of the de-morphed area, where 1 is the warp's reach. That is less than a recogniser's crop."""


class Lmfd(Distance):
    Settings = LmfdSettings
    compares_originals = False
    former_defaults = {"margin": 1}

    @property
    def encoding(self) -> str:
        margin = "" if self.settings.margin == 1 else f"{self.settings.margin}-"
        return f"demorphed-{self.settings.factor}-{margin}{self.recogniser.fingerprint}"

    def image_to_compare(self, image: FaceImage, probe: FaceImage) -> FaceImage:
        return demorph(image, probe, self.settings.factor, self.settings.margin)


def demorph(image: FaceImage, probe: FaceImage, factor: float, margin: float = MARGIN) -> FaceImage:
    """Cut out the face that gives the image when it is morphed with a share `factor` of the probe."""
    place = lay_over(probe, image)
    shape = (image.face.landmarks - factor * transform_points(probe.face.landmarks, place)) / (1 - factor)
    anchors = ring(shape)
    window = Window.around(anchors + (margin - 1) * (anchors - anchors.mean(0)), image.image)
    (document, _), (live, present) = Mesh(shape, anchors, window).warp((image, IN_PLACE), (probe, place))
    rest = cv2.addWeighted(document, 1 / (1 - factor), live, -factor / (1 - factor), 0)
    return FaceImage(blend(document, rest, present), Face(shape - (window.left, window.top)))
