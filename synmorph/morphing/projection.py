"""Find the latent whose face is most like a photo's, and put generated faces back into a photo's frame."""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np
from torch import Tensor

from synmorph.arrays import Floats, Image
from synmorph.config.build import Config
from synmorph.faces.alignment import invert, similarity_transform, transform_points, warp_crop
from synmorph.faces.face import Face, FaceImage
from synmorph.morphing.descent import descend
from synmorph.morphing.losses import LossNetworks
from synmorph.morphing.warp import blend
from synmorph.runtime.devices import in_batches
from synmorph.toolkit import Toolkit

FFHQ_EYES_AND_MOUTH = np.array([[385, 484], [639, 484], [512, 746]]) / 1024
LEARNING_RATE = 0.06
PIXEL_WEIGHT, IDENTITY_WEIGHT, PRIOR_WEIGHT = 2, 1.5, 1  # beside 1 for MS-SSIM


def framing(face: Face, side: int) -> Floats:
    """From a photo to the square in which the FFHQ generators draw a face."""
    points = np.vstack([face.eyes, face.five_points[3:].mean(0)])
    return similarity_transform(points, FFHQ_EYES_AND_MOUTH * side)


def framed(parent: FaceImage, side: int, latent: Floats | None = None) -> FaceImage:
    transform = framing(parent.face, side)
    image = warp_crop(parent.image, transform, (side, side), cv2.BORDER_REPLICATE)
    return FaceImage(image, Face(transform_points(parent.face.landmarks, transform)), latent)


def unframed(image: Image, photo: FaceImage) -> Image:
    """A generated square laid over the photo that it stands for, fading out towards its edge."""
    side, size = len(image), photo.image.shape[1::-1]
    back = invert(framing(photo.face, side))
    edge = np.minimum(np.arange(side), np.arange(side)[::-1]) / (0.06 * side)
    weight = cv2.warpAffine(np.minimum.outer(edge, edge).clip(0, 1).astype(np.float32), back, size)
    return blend(photo.image, warp_crop(image, back, (size[0], size[1]), cv2.BORDER_REPLICATE), weight)


def project(toolkit: Toolkit, config: Config, photos: Sequence[FaceImage]) -> list[FaceImage]:
    """The photos in the generator's framing, each with its latent after `morphs.projection_steps` steps."""
    return in_batches(lambda batch: _project(toolkit, config, batch), photos, toolkit.device)


def _project(toolkit: Toolkit, config: Config, photos: Sequence[FaceImage]) -> list[FaceImage]:
    generator, steps = toolkit.generator(config.models.generator), config.morphs.projection_steps
    parents = [framed(photo, generator.resolution) for photo in photos]
    networks = LossNetworks(toolkit, config.morphs.mipgan)
    target, placements = networks.of_parents(parents), networks.placements(parents)
    start = np.tile(toolkit.directions(config.models).mean, (len(parents), 1))
    mean = generator.styles(start)

    def loss(images: Tensor, w: Tensor) -> Tensor:
        seen = networks.of(images, placements)
        perceptual, identity, structure = seen.against(target)
        pixels = (seen.pixels - target.pixels).abs().mean((1, 2, 3))
        straying = (w - mean).square().mean((1, 2))  # far from the mean, images fit better and look less like faces
        likeness = config.morphs.mipgan.perceptual_weight * perceptual + PIXEL_WEIGHT * pixels + structure
        return likeness + IDENTITY_WEIGHT * identity + PRIOR_WEIGHT * straying

    rates = LEARNING_RATE * np.cos(np.linspace(0, np.pi / 2, steps, endpoint=False))
    latents = descend(generator, start, [0] * len(parents), loss, rates.tolist(), config.morphs.mipgan)
    return [replace(parent, latent=latent) for parent, latent in zip(parents, latents, strict=True)]
