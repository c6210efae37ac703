"""A whole-frame landmark morph, from known landmarks, against the usual `warpAffine` for each triangle."""

import cv2
import numpy as np
from scipy.spatial import Delaunay

from benchmarks.bench import Bench, Result, in_turns
from synmorph.arrays import Image
from synmorph.config.build import load_config
from synmorph.morphing.method import ParentPair


def landmark_morph(bench: Bench) -> list[Result]:
    faces, config = bench.faces(8), load_config(settings={"morphs.keep_backdrop": False})
    pairs = [ParentPair(a, b, 0.5) for a, b in zip(faces[::2], faces[1::2], strict=True)]

    def race(interpolation: int) -> list[float]:
        baseline = lambda: [by_triangles(pair, interpolation) for pair in pairs]  # noqa: E731
        return in_turns(baseline, lambda: config.method("opencv").morph(bench.toolkit, pairs), 7, len(pairs))

    return [
        Result("A landmark morph", "ms", *race(cv2.INTER_CUBIC), "both bicubic"),
        Result("The same, against a bilinear one", "ms", *race(cv2.INTER_LINEAR), "the baseline's skin is softer"),
    ]


def by_triangles(pair: ParentPair, interpolation: int) -> Image:
    """Each triangle is warped within its own box, and all stays in 8 bits."""
    side = len(pair.a.image) - 1
    frame = [(x, y) for x in (0, side / 2, side) for y in (0, side / 2, side) if not x == y == side / 2]
    shapes = [np.vstack([one.face.landmarks.clip(0, side), frame]).astype(np.float32) for one in (pair.a, pair.b)]
    mean, morph = (shapes[0] + shapes[1]) / 2, np.empty_like(pair.a.image)
    for corners in Delaunay(mean).simplices:
        left, top, width, height = cv2.boundingRect(mean[corners])
        target = mean[corners] - np.float32([left, top])
        patches = [
            cv2.warpAffine(
                parent.image,
                cv2.getAffineTransform(shape[corners], target),
                (width, height),
                flags=interpolation,
                borderMode=cv2.BORDER_REFLECT_101,
            )
            for parent, shape in zip((pair.a, pair.b), shapes, strict=True)
        ]
        mask = cv2.fillConvexPoly(np.zeros((height, width), np.uint8), np.rint(target).astype(np.int32), 1)
        blended = cv2.addWeighted(patches[0], 0.5, patches[1], 0.5, 0)
        cv2.copyTo(blended, mask, morph[top : top + height, left : left + width])
    return morph
