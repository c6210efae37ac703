"""Render latents, and see whether each shows a usable face."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from synmorph.arrays import Floats, Image
from synmorph.config.build import Config
from synmorph.datasets.side_tables import LANDMARKS, LATENTS, embeddings_table
from synmorph.errors import FailureToAcquire
from synmorph.faces.attributes import Portrait
from synmorph.faces.face import Face
from synmorph.faces.locator import MultipleFaces
from synmorph.faces.processing import gate
from synmorph.runtime.seeds import derive_rng
from synmorph.toolkit import Toolkit

POSE = "pose"


@dataclass(frozen=True)
class Sample:
    image: Image
    embedding: Floats
    vectors: dict[str, Floats]
    """Its entries in the dataset's side tables."""

    @property
    def face(self) -> Face:
        return Face(self.vectors[LANDMARKS])


def inspect(
    toolkit: Toolkit,
    config: Config,
    latents: Floats,
    seeds: Sequence[int],
    passport: bool,
    at_gate: Collection[int] = (),
) -> list[Sample | str]:
    """For each latent, a sample or the reason for rejecting it. The seeds in `at_gate` go through a gate's camera."""
    recogniser = toolkit.recogniser(config.models.recogniser)
    images = toolkit.generator(config.models.generator).render(latents, seeds)
    images = [gate(one, derive_rng(seed)) if seed in at_gate else one for one, seed in zip(images, seeds, strict=True)]
    results: dict[int, Sample | str] = {}
    accepted: dict[int, tuple[Face, Image]] = {}
    for place, image in enumerate(images):
        try:
            face = toolkit.face_locator.find(image, alone=True)
            if passport and (fault := passport_fault(toolkit, config, image, face)):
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


def passport_fault(toolkit: Toolkit, config: Config, image: Image, face: Face) -> str | None:
    portrait = Portrait(image, face)
    if portrait.eye_opening < config.passport.min_eye_opening:
        return "closed eyes"
    if portrait.bridge_edge > config.passport.max_bridge_edge:
        return "glasses"
    if portrait.mouth_opening > config.passport.max_mouth_opening:
        return "open mouth"
    if portrait.sharpness < config.passport.min_sharpness:
        return "blur"
    pose = toolkit.pose(config.models.pose)(image, face)
    return POSE if max(abs(pose.yaw), abs(pose.pitch)) > config.passport.max_angle else None
