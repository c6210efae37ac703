"""The plain landmark morph, as in OpenCV's tutorials: warp both parents and dissolve the whole frame."""

from collections.abc import Sequence

import numpy as np

from synmorph.config import Config
from synmorph.morphing.method import Couple, Morph
from synmorph.morphing.warp import Mesh, Overlay, Window, blend
from synmorph.toolkit import Toolkit


def morph(toolkit: Toolkit, config: Config, couples: Sequence[Couple]) -> list[Morph]:
    return [_morph(Overlay.of(couple)) for couple in couples]


def _morph(overlay: Overlay) -> Morph:
    shape, (height, width) = overlay.shape, overlay.host.image.shape[:2]
    # The frame's corners and mid-edges, pushed out where the face itself leaves the frame.
    margin = 0.2 * overlay.host.face.inter_eye_distance
    low, high = np.minimum(shape.min(0) - margin, 0), np.maximum(shape.max(0) + margin, (width - 1, height - 1))
    steps = np.array([(x, y) for x in (0, 0.5, 1) for y in (0, 0.5, 1) if (x, y) != (0.5, 0.5)])
    host, guest, present = overlay.warp(Mesh(shape, low + steps * (high - low), Window(0, 0, width, height)))
    return Morph(blend(host, guest, overlay.share * present))
