"""Against vitoralbiero/img2pose."""

import numpy as np
import pytest
import torch
from scipy.spatial.transform import Rotation
from torchvision.models.detection.backbone_utils import resnet_fpn_backbone
from torchvision.transforms.functional import to_tensor

from synmorph.errors import FailureToAcquire
from synmorph.faces import img2pose
from synmorph.faces.face import Face
from synmorph.faces.pose import MODEL, landmark_pose
from tests.publishers.seeded import face_in, picture
from tests.publishers.torch_files import POSE_MEAN, POSE_STDDEV, write_img2pose

IMAGE = picture("scene", 330, 300)
FACE = face_in(0, 110, 110, 265)
"""Where the publisher's code finds its best detection."""


@pytest.fixture
def file(slot):
    np.save(slot("img2pose-mean"), POSE_MEAN)
    np.save(slot("img2pose-stddev"), POSE_STDDEV)
    return slot("img2pose")


def test_the_pose_is_the_publishers(file, published):
    write_img2pose(file)
    rotation = Rotation.from_rotvec(published("img2pose").astype(float))
    pitch, yaw, roll = rotation.inv().as_euler("xyz", degrees=True)
    assert img2pose.load()(IMAGE, FACE) == pytest.approx((yaw, pitch, -roll), abs=1e-4)


def test_against_the_publishers_code(file, peer, published):
    pytest.importorskip("skimage")
    points = np.load(peer("img2pose") / "pose_references" / "reference_3d_68_points_trans.npy")
    from models import FasterDoFRCNN

    write_img2pose(file)
    constants = {"pose_mean": POSE_MEAN, "pose_stddev": POSE_STDDEV, "threed_68_points": points}
    backbone = resnet_fpn_backbone(backbone_name="resnet18", weights=None)
    theirs = FasterDoFRCNN(backbone, 2, 600, 1400, **{name: torch.tensor(value) for name, value in constants.items()})
    torch.nn.ModuleDict({"module": theirs}).eval().load_state_dict(torch.load(file)["fpn_model"])
    with torch.no_grad():
        (found,) = theirs([to_tensor(IMAGE)])
    published("img2pose", found["dofs"][0, :3])


@pytest.mark.parametrize("axis", range(3))
def test_angles_have_the_signs_of_the_landmark_pose(axis):
    """img2pose's reference head has the same axes as ours: x to the right, y down, the nose towards the camera."""
    turn = np.radians(15) * np.eye(3)[axis]
    landmarks = np.zeros((68, 2))
    landmarks[list(MODEL)] = Rotation.from_rotvec(turn).apply(list(MODEL.values()))[:, :2]
    pose = img2pose.camera_pose(turn, np.array([200, 200, 400, 400]), 600, 600)
    assert pose == pytest.approx(landmark_pose(Face(landmarks)), abs=0.01)


def test_no_face_is_a_failure_to_acquire(file):
    write_img2pose(file, channels=8, width=16, face_logit=-9.0)
    estimator = img2pose.load()
    for face in (FACE, face_in(400, 400, 500, 500)):
        with pytest.raises(FailureToAcquire, match="img2pose"):
            estimator(IMAGE, face)
