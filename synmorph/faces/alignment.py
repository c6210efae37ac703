"""Affine maps between an image and a crop. A transform is (2, 3), from image pixels to crop pixels."""

import cv2
import numpy as np

from synmorph.arrays import Floats, Image

ARCFACE_TEMPLATE = np.array(
    [[38.2946, 51.6963], [73.5318, 51.5014], [56.0252, 71.7366], [41.5493, 92.3655], [70.7299, 92.2041]]
)
"""This is where `Face.five_points` lie in a 112 px crop."""


def similarity_transform(source: Floats, target: Floats) -> Floats:
    """Return the rotation, scale and shift that take `source` points nearest to `target`, by least squares."""
    p, q = source @ np.array([1, 1j]), target @ np.array([1, 1j])
    centred = p - p.mean()
    turn = np.vdot(centred, q - q.mean()) / np.vdot(centred, centred)
    shift = q.mean() - turn * p.mean()
    return np.array([[turn.real, -turn.imag, shift.real], [turn.imag, turn.real, shift.imag]])


def transform_points(points: Floats, transform: Floats) -> Floats:
    return points @ transform[:, :2].T + transform[:, 2]


def invert(transform: Floats) -> Floats:
    return np.linalg.inv(np.vstack([transform, [0, 0, 1]]))[:2]


def reduction(transform: Floats) -> tuple[int, Floats]:
    """Return a power of two to shrink the image by first, against aliasing, and the transform that follows it."""
    ratio = 1 / np.sqrt(abs(np.linalg.det(transform[:, :2])))
    factor = 1 << max(int(np.log2(ratio)), 0)
    centre = (factor - 1) / 2  # of the first shrunken pixel
    return factor, transform @ np.array([[factor, 0, centre], [0, factor, centre], [0, 0, 1]])


def shrink(image: Image, factor: int) -> Image:
    """Shrink the image by a factor that is a power of two, averaging its pixels."""
    for _ in range(factor.bit_length() - 1):  # OpenCV's halving is several times faster than its other ratios
        if min(image.shape[:2]) > 1:
            image = cv2.resize(image, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    return image


def warp_crop(image: Image, transform: Floats, size: tuple[int, int], border: int = cv2.BORDER_CONSTANT) -> Image:
    """Return the (width, height) crop under `transform`, without aliasing. Beyond the image it is black by default."""
    factor, transform = reduction(transform)
    return cv2.warpAffine(shrink(image, factor), transform, size, flags=cv2.INTER_LINEAR, borderMode=border)
