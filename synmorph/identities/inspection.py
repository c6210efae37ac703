"""Render latents, and see whether each shows a usable face."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from synmorph.arrays import Floats, Image
from synmorph.datasets.side_tables import LANDMARKS, LATENTS, embeddings_table
from synmorph.errors import FailureToAcquire
from synmorph.faces.attributes import Portrait
from synmorph.faces.face import Face
from synmorph.faces.locator import MultipleFaces
from synmorph.faces.pose import PoseEstimator
from synmorph.faces.processing import gate
from synmorph.identities.settings import Passport
from synmorph.runtime.seeds import derive_rng
from synmorph.toolkit import FaceModels

POSE = "pose"


@dataclass(frozen=True)
class Sample:
    """A rendered image that shows one usable face."""

    image: Image
    embedding: Floats
    vectors: dict[str, Floats]
    """These are its entries in the dataset's side tables."""

    @property
    def face(self) -> Face:
        return Face(self.vectors[LANDMARKS])


def render_samples(
    models: FaceModels, latents: Floats, seeds: Sequence[int], at_gate: Collection[int] = ()
) -> list[Image]:
    """Render each latent with its seed's noise. The seeds in `at_gate` also go through a simulated gate camera."""
    images = models.generator.render(latents, seeds)
    return [gate(one, derive_rng(seed)) if seed in at_gate else one for one, seed in zip(images, seeds, strict=True)]


def measure_sample(models: FaceModels, image: Image) -> dict[str, Floats]:
    """Return a generated sample's landmarks and embedding, by side table, as `inspect` measures them."""
    face, recogniser = models.locator.find(image), models.recogniser
    [embedding] = recogniser.embed([recogniser.crop(image, face)])
    return {LANDMARKS: face.landmarks, embeddings_table(recogniser.fingerprint): embedding}


def inspect(
    models: FaceModels,
    latents: Floats,
    seeds: Sequence[int],
    passport: Passport | None = None,
    at_gate: Collection[int] = (),
) -> list[Sample | str]:
    """Return a sample for each latent, or the reason for rejecting it. With `passport`, it must meet those checks."""
    recogniser, images = models.recogniser, render_samples(models, latents, seeds, at_gate)
    results: dict[int, Sample | str] = {}
    accepted: dict[int, tuple[Face, Image]] = {}
    for place, image in enumerate(images):
        try:
            face = models.locator.find(image, alone=True)
            if passport and (fault := passport_fault(passport, models.pose, image, face)):
                results[place] = fault
            else:
                accepted[place] = face, recogniser.crop(image, face)
        except FailureToAcquire as failure:
            results[place] = "second face" if isinstance(failure, MultipleFaces) else "no face"

    embeddings: Floats = recogniser.embed([crop for _, crop in accepted.values()]) if accepted else np.empty(0)
    for (place, (face, _)), embedding in zip(accepted.items(), embeddings, strict=True):
        table = embeddings_table(recogniser.fingerprint)
        vectors = {LATENTS: latents[place], LANDMARKS: face.landmarks, table: embedding}
        results[place] = Sample(images[place], embedding, vectors)
    return [results[place] for place in range(len(images))]


def passport_fault(limits: Passport, pose_of: PoseEstimator, image: Image, face: Face) -> str | None:
    """Name the first check that the image fails, if it fails any."""
    portrait = Portrait(image, face)
    if portrait.eye_opening < limits.min_eye_opening:
        return "closed eyes"
    if portrait.bridge_edge > limits.max_bridge_edge:
        return "glasses"
    if portrait.mouth_opening > limits.max_mouth_opening:
        return "open mouth"
    if portrait.sharpness < limits.min_sharpness:
        return "blur"
    pose = pose_of(image, face)
    return POSE if max(abs(pose.yaw), abs(pose.pitch)) > limits.max_angle else None
