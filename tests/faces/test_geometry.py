import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from synmorph.faces.alignment import ARCFACE_TEMPLATE, invert, similarity_transform, transform_points, warp_crop
from synmorph.faces.face import Face
from synmorph.faces.pose import MODEL, landmark_pose
from synmorph.morphing.losses import crop

quick = settings(derandomize=True, deadline=None, max_examples=40)
angles = st.floats(-40, 40)


def similarity(degrees, scale, x, y):
    return np.column_stack([scale * Rotation.from_euler("z", degrees, degrees=True).as_matrix()[:2, :2], (x, y)])


@quick
@given(st.floats(-180, 180), st.floats(0.05, 20), angles, angles)
def test_a_similarity_is_recovered_and_undone(degrees, scale, x, y):
    moved = transform_points(ARCFACE_TEMPLATE, transform := similarity(degrees, scale, x, y))
    assert similarity_transform(ARCFACE_TEMPLATE, moved) == pytest.approx(transform, abs=1e-8)
    assert transform_points(moved, invert(transform)) == pytest.approx(ARCFACE_TEMPLATE)


@quick
@given(angles, st.floats(0.1, 1))
def test_both_crops_put_a_spot_where_the_transform_says(degrees, scale):
    ys, xs = np.mgrid[:256, :256]
    spot = np.dstack([250 * np.exp(-((xs - 131) ** 2 + (ys - 120) ** 2) / 300)] * 3).astype(np.uint8)
    transform = similarity(degrees, scale, 0, 0)
    transform[:, 2] = (50, 45) - transform[:, :2] @ (131, 120)
    differentiable = crop(torch.from_numpy(spot).permute(2, 0, 1)[None].float(), transform[None], 96)[0, 0].numpy()
    for weights in (warp_crop(spot, transform, (96, 96))[..., 0], differentiable):
        assert [np.average(axis[:96, :96], weights=weights) for axis in (xs, ys)] == pytest.approx([50, 45], abs=0.1)


@quick
@given(angles, angles, angles, st.floats(0.5, 5))
def test_pose_is_recovered(yaw, pitch, roll, scale):
    # With y down and z away, the nose points along -z.
    turned = Rotation.from_euler("xyz", [-pitch, -yaw, roll], degrees=True).apply(list(MODEL.values()))
    landmarks = np.zeros((68, 2))
    landmarks[list(MODEL)] = scale * turned[:, :2] + 300
    assert landmark_pose(Face(landmarks)) == pytest.approx((yaw, pitch, roll), abs=1e-6)
