"""The piecewise-affine warp behind every landmark method, de-morphing included.

A landmark morph is made in the photo of one parent, who is called the host. The other parent is the guest, whose face
is laid over the host's.
"""

from dataclasses import dataclass

import cv2
import numpy as np
from scipy.interpolate import LinearNDInterpolator

from synmorph.arrays import Floats, Image
from synmorph.faces.alignment import invert, reduction, shrink, similarity_transform, transform_points
from synmorph.faces.face import FaceImage
from synmorph.morphing.method import ParentPair

CELLS = 160  # across a window. The map is exact on this grid and bilinear within a cell, which is far cheaper.
RING = 1.5  # how far around the face the warp reaches, in face radii


@dataclass(frozen=True)
class Window:
    """A rectangle of the output, in whole pixels."""

    left: int
    top: int
    width: int
    height: int

    @classmethod
    def around(cls, points: Floats, image: Image) -> "Window":
        size = np.array(image.shape[1::-1])
        low = np.floor(points.min(0)).clip(0, size - 1).astype(int)
        high = np.ceil(points.max(0) + 1).clip(low + 1, size).astype(int)
        return cls(*low.tolist(), *(high - low).tolist())

    @property
    def slices(self) -> tuple[slice, slice]:
        return slice(self.top, self.top + self.height), slice(self.left, self.left + self.width)


class Mesh:
    """The triangulation of `shape` and of `anchors`, points that stay where they are. Nothing moves beyond them."""

    def __init__(self, shape: Floats, anchors: Floats, window: Window) -> None:
        self.shape, self.anchors, self.window = shape, anchors, window
        self.cell = cell = max(max(window.width, window.height) // CELLS, 1)
        # Cell centres, with one cell to spare on each side, so that no edge is extrapolated.
        xs, ys = (
            start + (np.arange(-1, -(-length // cell) + 1) + 0.5) * cell - 0.5
            for start, length in ((window.left, window.width), (window.top, window.height))
        )
        self.grid = np.stack(np.meshgrid(xs, ys), axis=-1)

    def warp(self, *sources: tuple[FaceImage, Floats]) -> list[tuple[Image, Floats]]:
        """Warp each parent onto the shape, given the transform that lays it over the output.

        Each image comes with a mask of where its photo had pixels, which is 1 well inside and falls to 0 at the edge.
        """
        moves = np.hstack([transform_points(p.face.landmarks, place) - self.shape for p, place in sources])
        still = np.zeros((len(self.anchors), moves.shape[1]))
        field = LinearNDInterpolator(np.vstack([self.shape, self.anchors]), np.vstack([moves, still]), 0)(self.grid)
        return [
            self._sample(parent, place, self.grid + move)
            for (parent, place), move in zip(sources, np.split(field, len(sources), axis=-1), strict=True)
        ]

    def _sample(self, parent: FaceImage, place: Floats, points: Floats) -> tuple[Image, Floats]:
        factor, place = reduction(place)
        image = shrink(parent.image, factor)
        points = transform_points(points, invert(place)).astype(np.float32)
        warped = cv2.remap(image, self._refine(points), None, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REFLECT_101)
        x, y = points[..., 0], points[..., 1]
        depth = np.minimum(np.minimum(x, image.shape[1] - 1 - x), np.minimum(y, image.shape[0] - 1 - y))
        fade = 0.1 * parent.face.inter_eye_distance / factor
        return warped, self._refine((depth / fade).clip(0, 1))

    def _refine(self, coarse: Floats) -> Floats:
        fine = cv2.resize(coarse, None, fx=self.cell, fy=self.cell, interpolation=cv2.INTER_LINEAR)
        return fine[self.cell : self.cell + self.window.height, self.cell : self.cell + self.window.width]


IN_PLACE = np.eye(2, 3)


def ring(shape: Floats) -> Floats:
    """Return anchors on a circle around a face."""
    centre = (shape.min(0) + shape.max(0)) / 2
    angles = np.linspace(0, 2 * np.pi, 16, endpoint=False)
    radius = RING * np.linalg.norm(shape - centre, axis=1).max()
    return centre + radius * np.column_stack([np.cos(angles), np.sin(angles)])


def lay_over(guest: FaceImage, host: FaceImage) -> Floats:
    """Return the rotation, scale and shift that put the guest's face on the host's."""
    return similarity_transform(guest.face.landmarks, host.face.landmarks)


@dataclass(frozen=True)
class Overlay:
    """Two parents in the frame of the host, who is the one with the larger share."""

    host: FaceImage
    guest: FaceImage
    share: float
    """This is the guest's share of the shape."""

    @classmethod
    def of(cls, pair: ParentPair) -> "Overlay":
        if pair.host == "a":
            return cls(pair.a, pair.b, pair.alpha)
        return cls(pair.b, pair.a, 1 - pair.alpha)

    @property
    def shape(self) -> Floats:
        guest = transform_points(self.guest.face.landmarks, lay_over(self.guest, self.host))
        return (1 - self.share) * self.host.face.landmarks + self.share * guest

    def warp(self, mesh: Mesh) -> tuple[Image, Image, Floats]:
        """Return the host and the guest warped onto the mesh's shape, and a mask of where the guest has pixels."""
        (host, _), (guest, present) = mesh.warp((self.host, IN_PLACE), (self.guest, lay_over(self.guest, self.host)))
        return host, guest, present


def blend(under: Image, over: Image, weight: Floats) -> Image:
    """Mix two images. `weight` is the share of `over` at each pixel."""
    weight = np.ascontiguousarray(weight, np.float32)
    return cv2.blendLinear(under, over, 1 - weight, weight)
