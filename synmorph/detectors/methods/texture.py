"""Two linear readings of the face's texture, learnt from morphs that it stages itself.

One takes band statistics at the landmarks, and the other a frozen ResNet-18's maps. They err on different people.
"""

import itertools
from collections.abc import Iterator
from typing import Annotated

import numpy as np
import torch
from pydantic import Field, NonNegativeFloat, PositiveFloat

from synmorph.arrays import Floats
from synmorph.backbones import resnet18
from synmorph.detectors.detector import SEEN, Arrays, Detector, Examples, History, TaskResources, embed_all
from synmorph.detectors.methods.headshot import headshot
from synmorph.detectors.methods.linear import fit_linear, linear_scores
from synmorph.errors import FailureToAcquire
from synmorph.faces.face import Face, FaceImage
from synmorph.faces.texture import PLACES, SCALES, texture_traits
from synmorph.io.folder import Folder
from synmorph.io.settings import Section
from synmorph.runtime.executor import Resource
from synmorph.runtime.seeds import derive_rng
from synmorph.toolkit import Toolkit
from synmorph.weights import store

SIDE, STAGE_SIDE = 384, 512
MIN_EYES, FULL_EYES = 60, 200  # pixels between the eyes
MAX_SITTERS = 2000
DEV_SHARE = 0.25
SELF_SHARE = 0.45  # of morphs are of two photos of one person. Like a careful forger's, they show no ghosts.
WEIGHTS = (1.5, 0.5)  # of the two logits. On real faces the first spreads a third as widely as the second.
INNER_FACE = np.s_[112:304, 96:288]  # of a headshot: from the brows to the lips
BANDS, MAPS = 3 * len(SCALES) * len(PLACES), 2 * sum(resnet18.WIDTHS[1:])
TRAITS = ("traits", np.float32, BANDS + MAPS + 1)
SITTER = np.dtype([TRAITS, ("image", np.uint8, (STAGE_SIDE, STAGE_SIDE, 3)), ("landmarks", np.float32, (68, 2))])


def traits_of(toolkit: Toolkit, photo: FaceImage) -> Floats:
    """Those of its headshot, and then how much softer few pixels alone make it."""
    if (eyes := photo.face.inter_eye_distance) < MIN_EYES:
        raise FailureToAcquire(f"The face is too small to judge: {eyes:.0f} px between the eyes, under {MIN_EYES}.")
    return np.append(_headshot_traits(toolkit, headshot(photo, SIDE)), max(np.log(FULL_EYES / eyes), 0))


@torch.inference_mode()
def _headshot_traits(toolkit: Toolkit, shown: FaceImage) -> Floats:
    """BANDS of them, and then MAPS: the logs of each channel's spread and mean."""
    network = toolkit.once(resnet18.load, toolkit.device, 3)
    pixels = torch.tensor(shown.image[INNER_FACE], device=toolkit.device)[None].permute(0, 3, 1, 2) / 255
    pooled = torch.cat([moment for maps in network(pixels)[1:] for moment in torch.std_mean(maps[0], (1, 2))])
    return np.append(texture_traits(shown.image, shown.face), (pooled + 0.02).log().cpu().numpy())


def texture_encoding() -> str:
    return f"texture-1-{store.fingerprint('resnet18')[:16]}"


class Texture(Detector):
    differential = False
    resources = TaskResources(encode=Resource.GPU_SHARE, fit=Resource.GPU_SHARE)  # both run the frozen ResNet
    models = ("resnet18",)

    class Settings(Section):
        images: Annotated[int, Field(ge=16)] = 8000
        """Staged from the training split's bona fides. Half are morphs."""
        penalty: PositiveFloat = 0.8
        """Heavy, so that it keeps to what holds all over the face. The finer cues are the generator's own."""
        softness: NonNegativeFloat = 2
        """The logit that is taken off for each unit of the last trait. It was measured on shrunken real photos."""

    @property
    def encoding(self) -> str:
        return texture_encoding()

    @property
    def planned_images(self) -> int:
        return round((1 + DEV_SHARE) * self.settings.images)

    def prepare(self, image: FaceImage, probe: FaceImage | None) -> np.ndarray:
        sitter = headshot(image, STAGE_SIDE)
        return np.array((traits_of(self.toolkit, image), sitter.image, sitter.face.landmarks), SITTER)

    def prepare_to_score(self, image: FaceImage, probe: FaceImage | None) -> np.ndarray:
        return np.array((traits_of(self.toolkit, image),), [TRAITS])

    def synthesise_training_data(
        self, train: Examples, dev: Examples, seed: int, scratch: Folder
    ) -> tuple[Examples, Examples]:
        seen, both = itertools.count(1), []
        for split, examples, share in (("train", train, 1), ("dev", dev, DEV_SHARE)):
            count = round(share * self.settings.images)
            staged, people = np.zeros(count, [TRAITS]), np.empty(count, np.intp)
            for place, (person, shown) in zip(
                range(count), _staged(examples, derive_rng(seed, "staging", split)), strict=False
            ):
                staged["traits"][place, :-1], people[place] = _headshot_traits(self.toolkit, shown), person
                if (done := next(seen)) % 100 == 0:
                    scratch.write(SEEN, str(done).encode())
            both.append(Examples(staged, np.arange(count) % 2, np.ones(count), people))
        return both[0], both[1]

    def fit(self, train: Examples, dev: Examples, seed: int, scratch: Folder) -> tuple[Arrays, History]:
        """Apart, and then added. Fitted together, the two would lean on how they relate in generated faces."""
        traits, penalty = embed_all(self, train.inputs), self.settings.penalty
        bands = fit_linear(traits[:, :BANDS], train.is_morph, penalty)
        maps = fit_linear(traits[:, BANDS:-1], train.is_morph, penalty / 2)
        normal = np.r_[WEIGHTS[0] * bands["normal"], WEIGHTS[1] * maps["normal"], -self.settings.softness]
        return {"normal": normal, "intercept": WEIGHTS[0] * bands["intercept"] + WEIGHTS[1] * maps["intercept"]}, []

    def embed(self, inputs: np.ndarray) -> Floats:
        return inputs["traits"]

    def decide(self, vectors: Floats) -> Floats:
        return linear_scores(vectors, self.arrays)


def _staged(examples: Examples, rng: np.random.Generator) -> Iterator[tuple[int, FaceImage]]:
    """Without end: each bona fide's person and headshot, and then those of a morph of it."""
    from synmorph.detectors.methods.studio import stage  # scoring never waits for the warp's imports

    rows = rng.permutation(examples.sides[0][0])[:MAX_SITTERS]
    sitters = [FaceImage(record["image"], Face(record["landmarks"].astype(float))) for record in examples.inputs[rows]]
    people = examples.people[rows]
    for first, morphed in itertools.cycle(itertools.product(range(len(rows)), (False, True))):
        alike = (people == people[first]) & (rows != rows[first])
        guests = alike if alike.any() and rng.random() < SELF_SHARE else people != people[first]
        second = rng.choice(np.flatnonzero(guests) if guests.any() else len(sitters))
        yield people[first], stage(sitters[first], sitters[second] if morphed else None, SIDE, rng)
