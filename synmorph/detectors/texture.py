"""A linear reading of the face's texture, learnt from morphs that it stages itself."""

from typing import Annotated

import numpy as np
from pydantic import Field, PositiveFloat

from synmorph.arrays import Floats
from synmorph.detectors.detector import Arrays, Detector, Examples, History, embed_all
from synmorph.detectors.linear import fit_linear, linear_scores
from synmorph.detectors.studio import headshot, stage
from synmorph.faces.face import Face
from synmorph.faces.texture import PLACES, SCALES, texture_traits
from synmorph.folder import Folder
from synmorph.morphing.method import Parent
from synmorph.seeds import derive_rng
from synmorph.settings import Section

SIDE, STAGE_SIDE = 384, 512
MAX_SITTERS = 2000
DEV_SHARE = 0.25
SELF_SHARE = 1 / 3  # of morphs are of two photos of one person. Like a careful forger's, they show no ghosts.
TRAITS = ("traits", np.float32, 3 * len(SCALES) * len(PLACES))
SITTER = np.dtype([TRAITS, ("image", np.uint8, (STAGE_SIDE, STAGE_SIDE, 3)), ("landmarks", np.float32, (68, 2))])


def traits_of(photo: Parent) -> Floats:
    shown = headshot(photo, SIDE)
    return texture_traits(shown.image, shown.face)


class Texture(Detector):
    differential = False
    needs_torch = False
    encoding = "texture-1"

    class Settings(Section):
        images: Annotated[int, Field(ge=16)] = 12_000
        """Staged from the training split's bona fides. Half are morphs."""
        penalty: PositiveFloat = 0.8
        """Heavy, so that it keeps to what holds all over the face. The finer cues are the generator's own."""

    def prepare(self, image: Parent, probe: Parent | None) -> np.ndarray:
        sitter = headshot(image, STAGE_SIDE)
        return np.array((traits_of(image), sitter.image, sitter.face.landmarks), SITTER)

    def rehearse(self, examples: Examples, split: str, seed: int) -> Examples:
        rng = derive_rng(seed, "staging", split)
        rows = rng.permutation(examples.sides[0][0])[:MAX_SITTERS]
        sitters = [Parent(record["image"], Face(record["landmarks"].astype(float))) for record in examples.inputs[rows]]
        people = examples.people[rows]
        classes = np.arange(round(self.settings.images * (DEV_SHARE if split == "dev" else 1))) % 2
        staged = np.empty(len(classes), [TRAITS])
        for place, morphed in enumerate(classes):
            first = place // 2 % len(sitters)
            alike = (people == people[first]) & (rows != rows[first])
            guests = alike if alike.any() and rng.random() < SELF_SHARE else people != people[first]
            second = rng.choice(np.flatnonzero(guests) if guests.any() else len(sitters))
            shown = stage(sitters[first], sitters[second] if morphed else None, SIDE, rng)
            staged["traits"][place] = texture_traits(shown.image, shown.face)
        return Examples(staged, classes, np.ones(len(classes)), people[np.arange(len(classes)) // 2 % len(people)])

    def fit(self, train: Examples, dev: Examples, seed: int, scratch: Folder) -> tuple[Arrays, History]:
        return fit_linear(embed_all(self, train.inputs), train.is_morph, self.settings.penalty), []

    def embed(self, inputs: np.ndarray) -> Floats:
        return inputs["traits"]

    def decide(self, vectors: Floats) -> Floats:
        return linear_scores(vectors, self.arrays)
