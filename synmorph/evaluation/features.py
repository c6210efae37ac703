"""The quality measures and other image statistics of a report, as features that a dataset's side tables cache."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np

from synmorph.arrays import Floats, Image
from synmorph.datasets.features import Extractor, Feature
from synmorph.evaluation.shortcuts import surface_traits
from synmorph.faces.attributes import Portrait
from synmorph.faces.face import Face
from synmorph.faces.pose import landmark_pose
from synmorph.runtime.catalogue import Catalogue, Entry
from synmorph.runtime.executor import Resource
from synmorph.toolkit import Toolkit


class QualityMeasure(Protocol):
    fingerprint: str
    """A SHA-256 that changes whenever the scores would."""

    def crop(self, image: Image, face: Face) -> Image:
        """Return the part of the image that `score` takes."""

    def score(self, crops: Sequence[Image]) -> Floats:
        """Return a score for each crop. Higher is better."""


QUALITY: Catalogue[QualityMeasure] = Catalogue(
    "quality measure",
    {
        "ser-fiq": Entry("synmorph.evaluation.ser_fiq:SerFiq", ("sface",)),
        "faceqnet": Entry("synmorph.evaluation.faceqnet:load", ("faceqnet", "mtcnn-pnet", "mtcnn-rnet", "mtcnn-onet")),
    },
)
PORTRAIT, SURFACE = "portrait", "surface"
PORTRAIT_MEASURES = ("yaw", "pitch", "roll", "eye_opening", "inter_eye_distance", "sharpness")


def measure(name: str) -> Feature:
    """Return the feature for PORTRAIT, SURFACE, or the name of a quality measure."""
    return Feature(name, _extractor, Resource.CORE if name in (PORTRAIT, SURFACE) else Resource.GPU_SHARE)


def _extractor(toolkit: Toolkit, name: str) -> Extractor:
    if name == PORTRAIT:
        return Extractor(f"quality/{PORTRAIT}", _portrait_measures, np.array)
    if name == SURFACE:
        return Extractor(f"quality/{SURFACE}", surface_traits, np.stack)
    quality = toolkit.load(QUALITY, name)
    return Extractor(f"quality/{name}-{quality.fingerprint}", quality.crop, quality.score)


def _portrait_measures(image: Image, face: Face) -> list[float]:
    portrait = Portrait(image, face)
    return [*landmark_pose(face), portrait.eye_opening, face.inter_eye_distance, portrait.sharpness]
