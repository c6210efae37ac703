"""Weights and inputs that depend on their names alone."""

import math
import zlib

import cv2
import numpy as np
import torch

from synmorph.faces.face import Face


def stream(name):
    return np.random.RandomState(zlib.crc32(name.encode()))  # the one NumPy generator whose output never changes


def normal(name, *shape, scale=1.0):
    return torch.tensor(scale * stream(name).standard_normal(shape), dtype=torch.float32)


def weight(name, shape):
    """Scaled so that activations neither die nor explode."""
    if name.endswith("num_batches_tracked"):
        return torch.tensor(0)
    if len(shape) > 1:
        # The rows overlap in memory, and torch.save keeps that: a 500 MB network takes a few megabytes.
        fan_in = math.prod(shape[1:])
        step = min(fan_in, 257)
        pool = normal(name, shape[0] * step + fan_in, scale=math.sqrt(1.5 / fan_in))
        return pool.as_strided((shape[0], fan_in), (step, 1)).view(shape)
    if "prelu" in name:
        return 0.25 + normal(name, *shape, scale=0.05)
    return normal(name, *shape, scale=0.1) + name.endswith(("weight", "running_var", "gamma", "moving_variance"))


def state(shapes):
    return {name: weight(name, tuple(shape)) for name, shape in shapes.items()}


def shapes_of(build):
    with torch.device("meta"):
        return {name: value.shape for name, value in build().state_dict().items()}


def picture(name, height, width):
    """RGB blotches, which a network tells apart better than white noise."""
    return cv2.resize(
        stream(name).randint(0, 256, (9, 9, 3), np.uint8), (width, height), interpolation=cv2.INTER_NEAREST
    )


def face_in(left, top, right, bottom):
    return Face(np.linspace((left, top), (right, bottom), 68))
