"""What is read off each image of a dataset once, and then kept in its side tables."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from synmorph.arrays import Floats, Image
from synmorph.datasets.dataset import read_image
from synmorph.datasets.side_tables import LANDMARKS, embeddings_table
from synmorph.errors import FailureToAcquire
from synmorph.evaluation.shortcuts import surface_traits
from synmorph.faces.attributes import Portrait
from synmorph.faces.face import Face
from synmorph.faces.pose import landmark_pose
from synmorph.io.folder import Folder
from synmorph.runtime.catalogue import Catalogue, Entry
from synmorph.toolkit import Toolkit


class QualityMeasure(Protocol):
    fingerprint: str

    def crop(self, image: Image, face: Face) -> Image: ...

    def score(self, crops: Sequence[Image]) -> Floats:
        """Higher is better."""


QUALITY: Catalogue[QualityMeasure] = Catalogue(
    "quality measure",
    {
        "ser-fiq": Entry("synmorph.evaluation.ser_fiq:SerFiq", ("sface",)),
        "faceqnet": Entry("synmorph.evaluation.faceqnet:load", ("faceqnet", "mtcnn-pnet", "mtcnn-rnet", "mtcnn-onet")),
    },
)
PORTRAIT, SURFACE = "portrait", "surface"
PORTRAIT_MEASURES = ("yaw", "pitch", "roll", "eye_opening", "inter_eye_distance", "sharpness")
FAILED = np.empty(0, np.float32)


@dataclass(frozen=True)
class Extractor:
    table: str
    prepare: Callable[[Image, Face], Any]
    run: Callable[[Sequence[Any]], Floats]


@dataclass(frozen=True)
class Request:
    """One image, its landmarks if they are known, and the features that it lacks."""

    id: str
    path: str
    landmarks: Floats | None
    features: Sequence[str]


def extractor(toolkit: Toolkit, feature: str) -> Extractor:
    """A feature is LANDMARKS, PORTRAIT, SURFACE, or the name of a quality measure or of a recogniser."""
    if feature == LANDMARKS:
        return Extractor(LANDMARKS, lambda image, face: face.landmarks, np.stack)
    if feature == PORTRAIT:
        return Extractor(f"quality/{PORTRAIT}", _portrait_measures, np.array)
    if feature == SURFACE:
        return Extractor(f"quality/{SURFACE}", surface_traits, np.stack)
    if feature in QUALITY:
        measure = toolkit.load(QUALITY, feature)
        return Extractor(f"quality/{feature}-{measure.fingerprint}", measure.crop, measure.score)
    recogniser = toolkit.recogniser(feature)
    return Extractor(embeddings_table(recogniser.fingerprint), recogniser.crop, recogniser.embed)


def extract(toolkit: Toolkit, folder: Folder, requests: Sequence[Request]) -> Mapping[str, Mapping[str, Floats]]:
    """By feature and image id. An image with no usable face gets FAILED; one that cannot be read gets nothing."""
    features = {feature for request in requests for feature in request.features}
    extractors = {feature: extractor(toolkit, feature) for feature in features}
    prepared: dict[str, dict[str, Any]] = {feature: {} for feature in features}
    found: dict[str, dict[str, Floats]] = {feature: {} for feature in features}
    for request in requests:
        try:
            image = read_image(folder, request.path)
        except FailureToAcquire:
            continue
        face = _face(toolkit, image, request.landmarks)
        for feature in request.features:
            found[feature][request.id] = FAILED
            with suppress(FailureToAcquire):
                if face:
                    prepared[feature][request.id] = extractors[feature].prepare(image, face)
    for feature, inputs in prepared.items():
        if inputs:
            vectors = np.asarray(extractors[feature].run(list(inputs.values())), np.float32)
            found[feature].update(zip(inputs, vectors.reshape(len(inputs), -1), strict=True))
    return found


def _face(toolkit: Toolkit, image: Image, landmarks: Floats | None) -> Face | None:
    try:
        landmarks = toolkit.face_locator.find(image).landmarks.astype(np.float32) if landmarks is None else landmarks
    except FailureToAcquire:
        return None
    return Face(landmarks.reshape(68, 2).astype(float)) if landmarks.size else None


def _portrait_measures(image: Image, face: Face) -> list[float]:
    portrait = Portrait(image, face)
    return [*landmark_pose(face), portrait.eye_opening, face.inter_eye_distance, portrait.sharpness]
