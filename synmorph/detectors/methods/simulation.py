"""Simulate a photo's whole history at a small size: a camera, perhaps a morph, and what is done to the file afterwards.

Generated faces come from no camera. Each is given a simulated one before it is morphed, so that blending leaves the
traces that it leaves in photos. Everything else is done to both classes alike.
"""

import numpy as np

from synmorph.detectors.methods.texture_crop import texture_crop
from synmorph.faces.face import Face, FaceImage
from synmorph.faces.processing import grain, jpeg, resize, retouch, sharpen, smooth, tone
from synmorph.morphing.methods.opencv import dissolve
from synmorph.morphing.methods.ubo import splice
from synmorph.morphing.warp import Overlay


def simulate_photo(first: FaceImage, second: FaceImage | None, side: int, rng: np.random.Generator) -> FaceImage:
    """Return the texture crop of a simulated photo of `first`, or of its morph with `second`."""
    camera = int(rng.integers(1 << 62))
    photo = _through_camera(first, np.random.default_rng(camera), rng)
    if second:
        # An attacker tends to take both photos with one camera.
        other = _through_camera(second, np.random.default_rng(camera + (rng.random() < 0.3)), rng)
        overlay = Overlay(photo, other, rng.uniform(0.35, 0.5))
        texture = rng.uniform(0.35, 0.55)
        image = splice(overlay, texture) if rng.random() < 0.7 else dissolve(overlay, texture, rng.random() < 0.5)
        photo = FaceImage(image, Face(overlay.shape))
    image = photo.image
    for change, chance in ((retouch, 0.03), (sharpen, 0.4), (tone, 0.5), (resize, 0.35), (jpeg, 0.6)):
        image = change(image, rng) if rng.random() < chance else image
    return texture_crop(FaceImage(image, _jitter_landmarks(photo.face, rng)), side)


def _through_camera(face: FaceImage, camera: np.random.Generator, rng: np.random.Generator) -> FaceImage:
    """`camera` draws what a camera does to every photo, and `rng` draws what differs from one photo to the next."""
    image = smooth(face.image, camera) if camera.random() < 0.15 else face.image
    if (deviation := camera.uniform(-1, 3)) > 0:
        image = grain(image, rng, deviation)
    for change, chance in ((sharpen, 0.5), (jpeg, 0.3)):
        image = change(image, camera) if camera.random() < chance else image
    return FaceImage(image, face.face)


def _jitter_landmarks(face: Face, rng: np.random.Generator) -> Face:
    """Add the error of finding the landmarks again. A morph's own are averages, whose smaller error would betray it."""
    return Face(face.landmarks + rng.normal(0, 0.01 * face.inter_eye_distance, face.landmarks.shape))
