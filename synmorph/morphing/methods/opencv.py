"""The plain landmark morph, as in OpenCV's tutorials: warp both parents and dissolve one into the other."""

from collections.abc import Sequence

import numpy as np

from synmorph.arrays import Floats, Image
from synmorph.faces.face import Face
from synmorph.io.settings import Section
from synmorph.morphing.method import Morph, MorphMethod, ParentPair
from synmorph.morphing.warp import Mesh, Overlay, Window, blend, ring
from synmorph.toolkit import Toolkit

HEAD = (1.15, 1.45)  # in inter-eye distances from the face's centre: across, the dissolve fades out between these
TALLER = 1.1


class Opencv(MorphMethod):
    has_own_section = False

    class Settings(Section):
        keep_backdrop: bool = True
        """`opencv` takes what lies around the head from one parent. A dissolved backdrop would give the label away."""

    def morph(self, toolkit: Toolkit, pairs: Sequence[ParentPair]) -> list[Morph]:
        keep = self.settings.keep_backdrop
        return [
            Morph(dissolve(overlay := Overlay.of(pair), overlay.share, keep), pair.host if keep else None)
            for pair in pairs
        ]


def dissolve(overlay: Overlay, texture: float, keep_backdrop: bool) -> Image:
    """Cross-dissolve the whole frame, or the head alone. `texture` is the guest's share of the colours."""
    shape, (height, width) = overlay.shape, overlay.host.image.shape[:2]
    anchors = ring(shape) if keep_backdrop else _frame(overlay, width, height)
    window = Window.around(anchors, overlay.host.image)
    host, guest, present = overlay.warp(Mesh(shape, anchors, window))
    image = overlay.host.image.copy()
    image[window.slices] = blend(host, guest, texture * present * (_head(Face(shape), window) if keep_backdrop else 1))
    return image


def _frame(overlay: Overlay, width: int, height: int) -> Floats:
    """Return the frame's corners and mid-edges, pushed out where the face itself leaves the frame."""
    shape, margin = overlay.shape, 0.2 * overlay.host.face.inter_eye_distance
    low, high = np.minimum(shape.min(0) - margin, 0), np.maximum(shape.max(0) + margin, (width - 1, height - 1))
    steps = np.array([(x, y) for x in (0, 0.5, 1) for y in (0, 0.5, 1) if (x, y) != (0.5, 0.5)])
    return low + steps * (high - low)


def _head(face: Face, window: Window) -> Floats:
    """Return a mask that is 1 in an ellipse around the face, and 0 well outside it."""
    x, y = (face.box[:2] + face.box[2:]) / 2 - (window.left, window.top)
    across, down = ((np.arange(window.width) - x) ** 2, ((np.arange(window.height) - y) / TALLER) ** 2)
    radius = np.sqrt(np.add.outer(down.astype(np.float32), across.astype(np.float32))) / face.inter_eye_distance
    return ((HEAD[1] - radius) / (HEAD[1] - HEAD[0])).clip(0, 1)
