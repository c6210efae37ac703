"""A single-image detector that is two linear models of the face's texture, learnt from morphs that it simulates.

One reads statistics of frequency bands at the landmarks, and the other a frozen ResNet-18's feature maps. They err on
different people.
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
from synmorph.detectors.methods.linear import fit_linear, linear_scores
from synmorph.detectors.methods.texture_crop import texture_crop
from synmorph.errors import FailureToAcquire
from synmorph.faces.face import Face, FaceImage
from synmorph.faces.texture import PLACES, SCALES, texture_features
from synmorph.io.folder import Folder
from synmorph.io.settings import Section
from synmorph.runtime.executor import Resource
from synmorph.runtime.seeds import derive_rng
from synmorph.toolkit import Toolkit
from synmorph.weights import store

SIDE, SOURCE_SIDE = 384, 512
MIN_EYES, FULL_EYES = 60, 200  # pixels between the eyes
MAX_SOURCES = 2000
DEV_SHARE = 0.25
SELF_SHARE = 0.45  # of morphs are of two photos of one person. Like a careful forger's, they show no ghosts.
WEIGHTS = (1.5, 0.5)  # of the two logits. On real faces the first spreads a third as widely as the second.
INNER_FACE = np.s_[112:304, 96:288]  # of the crop: from the brows to the lips
BANDS, MAPS = 3 * len(SCALES) * len(PLACES), 2 * sum(resnet18.WIDTHS[1:])
FEATURES = ("features", np.float32, BANDS + MAPS + 1)
SOURCE = np.dtype([FEATURES, ("image", np.uint8, (SOURCE_SIDE, SOURCE_SIDE, 3)), ("landmarks", np.float32, (68, 2))])
"""What training keeps of each image: its features, and the crop from which photos are simulated."""


def photo_features(toolkit: Toolkit, photo: FaceImage) -> Floats:
    """Return the features of the photo's crop, followed by a measure of how far its resolution falls short."""
    if (eyes := photo.face.inter_eye_distance) < MIN_EYES:
        raise FailureToAcquire(f"The face is too small to judge: {eyes:.0f} px between the eyes, under {MIN_EYES}.")
    return np.append(_crop_features(toolkit, texture_crop(photo, SIDE)), max(np.log(FULL_EYES / eyes), 0))


@torch.inference_mode()
def _crop_features(toolkit: Toolkit, crop: FaceImage) -> Floats:
    """Return BANDS statistics of the texture, and then MAPS logs of the deviations and means of ResNet's channels."""
    network = toolkit.once(resnet18.load, toolkit.device, 3)
    pixels = torch.tensor(crop.image[INNER_FACE], device=toolkit.device)[None].permute(0, 3, 1, 2) / 255
    pooled = torch.cat([moment for maps in network(pixels)[1:] for moment in torch.std_mean(maps[0], (1, 2))])
    return np.append(texture_features(crop.image, crop.face), (pooled + 0.02).log().cpu().numpy())


def texture_encoding() -> str:
    return f"texture-1-{store.fingerprint('resnet18')[:16]}"


class Texture(Detector):
    differential = False
    resources = TaskResources(encode=Resource.GPU_SHARE, fit=Resource.GPU_SHARE)  # both run the frozen ResNet
    models = ("resnet18",)

    class Settings(Section):
        images: Annotated[int, Field(ge=16)] = 8000
        """How many photos are simulated from the training split's bona fides. Half of them are morphs."""
        penalty: PositiveFloat = 0.8
        """The weight of the L2 penalty. It is heavy, because the finer cues come from the generator alone."""
        softness: NonNegativeFloat = 2
        """The logit that is taken off for each unit of lacking resolution. It was measured on shrunken real photos."""

    @property
    def encoding(self) -> str:
        return texture_encoding()

    @property
    def planned_images(self) -> int:
        return round((1 + DEV_SHARE) * self.settings.images)

    def prepare(self, image: FaceImage, probe: FaceImage | None) -> np.ndarray:
        source = texture_crop(image, SOURCE_SIDE)
        return np.array((photo_features(self.toolkit, image), source.image, source.face.landmarks), SOURCE)

    def prepare_to_score(self, image: FaceImage, probe: FaceImage | None) -> np.ndarray:
        return np.array((photo_features(self.toolkit, image),), [FEATURES])

    def synthesise_training_data(
        self, train: Examples, dev: Examples, seed: int, scratch: Folder
    ) -> tuple[Examples, Examples]:
        seen, both = itertools.count(1), []
        for split, examples, share in (("train", train, 1), ("dev", dev, DEV_SHARE)):
            count = round(share * self.settings.images)
            records, people = np.zeros(count, [FEATURES]), np.empty(count, np.intp)
            for place, (person, crop) in zip(
                range(count), _simulated_photos(examples, derive_rng(seed, "staging", split)), strict=False
            ):
                records["features"][place, :-1], people[place] = _crop_features(self.toolkit, crop), person
                if (done := next(seen)) % 100 == 0:
                    scratch.write(SEEN, str(done).encode())
            both.append(Examples(records, np.arange(count) % 2, np.ones(count), people))
        return both[0], both[1]

    def fit(self, train: Examples, dev: Examples, seed: int, scratch: Folder) -> tuple[Arrays, History]:
        """Fit the two groups of features separately, and add their logits.

        One model of both would rely on how the groups relate in generated faces.
        """
        features, penalty = embed_all(self, train.inputs), self.settings.penalty
        bands = fit_linear(features[:, :BANDS], train.is_morph, penalty)
        maps = fit_linear(features[:, BANDS:-1], train.is_morph, penalty / 2)
        normal = np.r_[WEIGHTS[0] * bands["normal"], WEIGHTS[1] * maps["normal"], -self.settings.softness]
        return {"normal": normal, "intercept": WEIGHTS[0] * bands["intercept"] + WEIGHTS[1] * maps["intercept"]}, []

    def embed(self, inputs: np.ndarray) -> Floats:
        return inputs["features"]

    def decide(self, vectors: Floats) -> Floats:
        return linear_scores(vectors, self.arrays)


def _simulated_photos(examples: Examples, rng: np.random.Generator) -> Iterator[tuple[int, FaceImage]]:
    """Yield, without end, a person and a simulated photo: of each bona fide in turn, and then of a morph of it."""
    from synmorph.detectors.methods.simulation import simulate_photo  # scoring never waits for the warp's imports

    rows, shares = examples.by_label[0]
    even = np.allclose(shares * len(rows), 1)  # they are not if the user gave a dataset a share
    rows = (rng.permutation(rows) if even else rng.choice(rows, len(rows), p=shares))[:MAX_SOURCES]
    sources = [FaceImage(record["image"], Face(record["landmarks"].astype(float))) for record in examples.inputs[rows]]
    people = examples.people[rows]
    for first, morphed in itertools.cycle(itertools.product(range(len(rows)), (False, True))):
        alike = (people == people[first]) & (rows != rows[first])
        partners = alike if alike.any() and rng.random() < SELF_SHARE else people != people[first]
        second = rng.choice(np.flatnonzero(partners) if partners.any() else len(sources))
        yield people[first], simulate_photo(sources[first], sources[second] if morphed else None, SIDE, rng)
