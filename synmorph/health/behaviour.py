"""Do the models behave? A hash proves a file, but not that it is fed the right colour order, scale or crop."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from synmorph.arrays import Floats
from synmorph.backbones.perceptual import PERCEPTUAL
from synmorph.config.build import Config
from synmorph.errors import SynmorphError
from synmorph.evaluation.features import QUALITY
from synmorph.faces.face import NOSE_TIP, FaceImage
from synmorph.health.check import Check
from synmorph.identities.base import GENDERS, BaseSampler, Candidate
from synmorph.identities.settings import Identities
from synmorph.morphing.loss_settings import LossSettings
from synmorph.recognition.protocol import Metric, Recogniser, distance_matrix
from synmorph.runtime.executor import Executor, Resource
from synmorph.runtime.progress import say
from synmorph.toolkit import Models, Toolkit

ALIKE = Identities(truncation=0.65)  # even a network that is fed wrongly tells very unlike faces apart
PEOPLE = 3  # of each gender
MAX_RATIO = 0.55  # SFace and dlib give 0.35 and 0.46, and over 0.65 when their input is scaled wrongly
TURNS = np.array([(10, 6), (-10, -6), (10, -6), (-10, 6), (10, 6), (-10, -6)])  # yaw and pitch of the second photos


@dataclass(frozen=True)
class ModelsToCheck:
    """The models to check, besides the generator that draws the test faces."""

    recognisers: Sequence[str] = ()
    poses: Sequence[str] = ()
    quality: Sequence[str] = ()
    perceptual: Sequence[str] = ()


def check_models(toolkit: Toolkit, models: Models, to_check: ModelsToCheck) -> list[Check]:
    try:
        faces = _TestFaces(toolkit, models)
    except SynmorphError as error:
        return [Check(models.generator, "failed", f"its faces cannot be used: {error}")]
    checks = [faces.check_generator(models.generator)]
    for names, check in (
        (to_check.recognisers, faces.check_recogniser),
        (to_check.poses, faces.check_pose),
        (to_check.quality, faces.check_quality),
        (to_check.perceptual, faces.check_perceptual),
    ):
        for name in dict.fromkeys(names):
            try:
                checks += check(name)
            except SynmorphError as error:
                checks.append(Check(name, "failed", str(error)))
    return checks


def start_build_checks(executor: Executor, config: Config, imported: bool) -> Callable[[], None]:
    """Queue the checks of a build's models, and return a function that waits for them and stops at a failure."""
    methods = [config.method(name) for name in config.morphs.methods]
    projecting = imported and any(method.needs_latents for method in methods)
    if not config.check_models or (imported and not projecting):  # the test faces take a generator
        return lambda: None
    losses = [method.settings for method in methods if isinstance(method.settings, LossSettings)]
    losses += [config.morphs.projection] * projecting
    to_check = ModelsToCheck(
        recognisers=[config.models.recogniser, *(loss.recogniser for loss in losses)],
        poses=[] if imported else [config.models.pose],
        perceptual=[loss.perceptual for loss in losses],
    )
    results = executor.map(check_models, [(config.models, to_check)], Resource.GPU_SHARE)

    def wait() -> None:
        for check in (check for _, checks in results for check in checks):
            if check.status == "failed":
                raise SynmorphError(
                    f"{check.name} does not behave as it should: {check.detail}. "
                    "`synmorph doctor` shows every check; --set check_models=false builds all the same."
                )
            if check.status == "warning":
                say(f"Warning for {check.name}: {check.detail}.")

    return wait


class _TestFaces:
    """A few generated people, each facing the camera and then turned."""

    def __init__(self, toolkit: Toolkit, models: Models) -> None:
        self.toolkit = toolkit
        drawing, people = (
            toolkit.face_models(models),
            [Candidate(gender, n) for gender in GENDERS for n in range(PEOPLE)],
        )
        frontal, directions = (
            list(BaseSampler(named=models, settings=ALIKE).examples(drawing, people)),
            drawing.directions,
        )
        turned = [
            directions.edit(w, {"yaw": yaw, "pitch": pitch}) for w, (yaw, pitch) in zip(frontal, TURNS, strict=True)
        ]
        images = toolkit.generator(models.generator).render(np.stack(frontal + turned), range(2 * len(frontal)))
        photos = [FaceImage(image, toolkit.face_locator.find(image)) for image in images]
        self.frontal, self.turned = photos[: len(frontal)], photos[len(frontal) :]

    def check_generator(self, name: str) -> Check:
        noses = [cv2.getRectSubPix(p.image, (9, 9), p.face.landmarks[NOSE_TIP].tolist()) for p in self.frontal]
        red, _, blue = np.mean(noses, axis=(0, 1, 2))
        return Check.that(red > blue, name, f"draws faces; their skin has red {red:.0f} and blue {blue:.0f}")

    def check_recogniser(self, name: str) -> Iterator[Check]:
        """A network fed the wrong scale still tells pictures apart, but by their light, so the probes are relit."""
        recogniser, photos = self.toolkit.recogniser(name), self.frontal + self._relit
        mated, others = _separation(recogniser, photos)
        yield Check.that(mated < MAX_RATIO * others, name, f"mated distance {mated:.3f}, non-mated {others:.3f}")
        swapped = _separation(recogniser, [FaceImage(photo.image[..., ::-1].copy(), photo.face) for photo in photos])
        right, wrong = (near / max(far, 1e-12) for near, far in ((mated, others), swapped))
        detail = f"mated is {right:.2f} of non-mated, and {wrong:.2f} with red and blue swapped"
        # The wrong order costs a good network only a little, so six people are no proof.
        yield Check.that(wrong > 0.9 * right, f"{name} colour order", detail, otherwise="warning")

    def check_pose(self, name: str) -> Iterator[Check]:
        pose_of = self.toolkit.pose(name)
        before, after = (np.array([pose_of(p.image, p.face)[:2] for p in ps]) for ps in (self.frontal, self.turned))
        gains, offsets = np.median((after - before) / TURNS, axis=0), np.median(before, axis=0)
        detail = f"yaw and pitch follow their directions at {gains[0]:.1f} and {gains[1]:.1f} degrees a degree"
        yield Check.that(gains.min() > 0.3 and gains.max() < 3, f"{name} pose", detail)
        detail = f"frontal faces read {offsets[0]:+.1f} and {offsets[1]:+.1f} degrees; far from 0, few pass as bases"
        yield Check.that(np.abs(offsets).max() < 5, f"{name} pose offset", detail, otherwise="warning")

    def check_quality(self, name: str) -> Iterator[Check]:
        measure = self.toolkit.load(QUALITY, name)
        crops = [measure.crop(photo.image, photo.face) for photo in self.frontal]
        sharp = measure.score(crops).mean()
        blurred = measure.score([cv2.GaussianBlur(crop, None, len(crop) / 30) for crop in crops]).mean()
        yield Check.that(sharp > blurred, name, f"sharp faces score {sharp:.3f}, and blurred ones {blurred:.3f}")

    def check_perceptual(self, name: str) -> Iterator[Check]:
        import torch

        small = np.stack(
            [cv2.resize(p.image, (128, 128), interpolation=cv2.INTER_AREA) for p in self.frontal + self.turned]
        )
        batch = torch.from_numpy(small).to(self.toolkit.device).permute(0, 3, 1, 2) / 255
        features = self.toolkit.load(PERCEPTUAL, name)(batch)[-1].flatten(1).cpu().numpy()
        same, others = _mated_and_not(features)
        yield Check.that(
            same < others, name, f"one person's photos differ by {same:.3f}, and two people's by {others:.3f}"
        )

    @cached_property
    def _relit(self) -> list[FaceImage]:
        """The turned photos with less contrast, under a light from one side."""
        side = len(self.turned[0].image)
        slopes = [np.linspace(-70, 70, side)[None, :: 1 - place % 2 * 2, None] for place in range(len(self.turned))]
        images = [(p.image * 0.6 + 40 + slope).clip(0, 255) for p, slope in zip(self.turned, slopes, strict=True)]
        return [FaceImage(image.astype(np.uint8), p.face) for image, p in zip(images, self.turned, strict=True)]


def _separation(recogniser: Recogniser, photos: Sequence[FaceImage]) -> tuple[float, float]:
    """The second half of the photos shows the people of the first."""
    embeddings = np.asarray(recogniser.embed([recogniser.crop(photo.image, photo.face) for photo in photos]))
    return _mated_and_not(embeddings, recogniser.metric)


def _mated_and_not(vectors: Floats, metric: Metric = "cosine") -> tuple[float, float]:
    first, second = np.split(vectors, 2)
    distances = distance_matrix(first, second, metric)
    return float(distances.diagonal().mean()), float(distances[~np.eye(len(distances), dtype=bool)].mean())
