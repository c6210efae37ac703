"""img2pose (Albiero et al., arXiv 2012.07791): a Faster R-CNN that regresses head pose for each proposal.

The face is known, so only the proposals on it are scored, and only the best one's pose is computed.
"""

import numpy as np
import torch
from scipy.spatial.transform import Rotation
from torch import Tensor, nn
from torchvision.models import resnet18
from torchvision.models.detection.anchor_utils import AnchorGenerator
from torchvision.models.detection.backbone_utils import BackboneWithFPN
from torchvision.models.detection.faster_rcnn import TwoMLPHead
from torchvision.models.detection.rpn import RegionProposalNetwork, RPNHead
from torchvision.models.detection.transform import GeneralizedRCNNTransform
from torchvision.ops import FrozenBatchNorm2d, MultiScaleRoIAlign

from synmorph.arrays import Floats, Image
from synmorph.errors import FailureToAcquire
from synmorph.faces.boxes import on_face
from synmorph.faces.face import Face
from synmorph.faces.pose import Pose
from synmorph.weights import imagenet, store
from synmorph.weights.checkpoint import frozen, read_checkpoint

MODELS = ("img2pose", "img2pose-mean", "img2pose-stddev")
MIN_SCORE = 0.05
"""This is the limit in the authors' pose benchmarks, where a face is known to be there."""


class Heads(nn.Module):
    def __init__(self, inputs: int, width: int) -> None:
        super().__init__()
        self.class_head = TwoMLPHead(inputs, width)
        self.class_predictor = nn.ModuleDict({"cls_score": nn.Linear(width, 2)})
        self.box_head = TwoMLPHead(inputs, width)
        dof = nn.Sequential(nn.Linear(width, 256), nn.BatchNorm1d(256), nn.ReLU(), nn.Linear(256, 2 * 6))
        self.box_predictor = nn.ModuleDict({"dof_pred": dof})

    def forward(self, regions: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Return the best region's score and index, and its rotation vector in standard deviations."""
        score, best = self.class_predictor["cls_score"](self.class_head(regions)).softmax(1)[:, 1].max(0)
        _background, face = self.box_predictor["dof_pred"](self.box_head(regions[best][None])).view(2, 6)
        return score, best, face[:3]


class Img2Pose(nn.Module):
    def __init__(self, state: dict[str, Tensor], mean: Floats, stddev: Floats) -> None:
        super().__init__()
        self.mean, self.stddev = mean, stddev
        width, inputs = state["roi_heads.box_head.fc6.weight"].shape
        channels = inputs // 7**2
        levels = {f"layer{level + 1}": str(level) for level in range(4)}
        self.transform = GeneralizedRCNNTransform(600, 1400, imagenet.MEAN, imagenet.DEVIATION)
        self.backbone = BackboneWithFPN(resnet18(norm_layer=FrozenBatchNorm2d), levels, [64, 128, 256, 512], channels)
        self.rpn = RegionProposalNetwork(
            AnchorGenerator(((16,), (32,), (64,), (128,), (256,)), ((0.5, 1.0, 2.0),) * 5),
            RPNHead(channels, 3),
            *(0.5, 0.3, 256, 0.5),  # for training only
            pre_nms_top_n={"testing": 6000},
            post_nms_top_n={"testing": 1000},
            nms_thresh=0.4,
        )
        self.pool = MultiScaleRoIAlign(list(levels.values()), output_size=7, sampling_ratio=2)
        self.roi_heads = Heads(inputs, width)
        self.load_state_dict(state)

    @torch.inference_mode()
    def forward(self, image: Image, face: Face) -> Pose:
        pixels = torch.from_numpy(image.astype(np.float32)).to(next(self.parameters()).device).movedim(-1, 0) / 255
        batch, _ = self.transform([pixels])
        ((height, width),) = batch.image_sizes
        features = self.backbone(batch.tensors)
        (boxes,), _ = self.rpn(batch, features)
        boxes = boxes[on_face(boxes, face.box * (width / image.shape[1]))]
        if len(boxes):
            score, best, rotation = self.roi_heads(self.pool(features, [boxes], batch.image_sizes))
            if score > MIN_SCORE:
                rotation_vector = rotation.cpu().numpy() * self.stddev + self.mean
                return camera_pose(rotation_vector, boxes[best].cpu().numpy(), width, height)
        raise FailureToAcquire("img2pose does not find the face")


def camera_pose(rotation_vector: Floats, box: Floats, width: int, height: int) -> Pose:
    """Convert a pose from a camera aimed at the box, which the network assumes, to the image's own camera."""
    centre = box[:2].astype(int) + (box[2:] - box[:2]) // 2  # in whole pixels, as the authors have it
    shear = np.eye(3)
    shear[:2, 2] = (centre - (width // 2, height // 2)) / (width + height)  # the focal length that it assumes
    rotation = Rotation.from_matrix(shear @ Rotation.from_rotvec(rotation_vector).as_matrix())
    pitch, yaw, roll = rotation.inv().as_euler("xyz", degrees=True).tolist()
    return Pose(yaw, pitch, -roll)


def load(device: str = "cpu") -> Img2Pose:
    store.require(MODELS)
    statistics = []
    for name in MODELS[1:]:
        with store.reading(name) as file:
            statistics.append(np.load(file).reshape(6)[:3])
    with store.reading("img2pose") as file:
        state = {name.removeprefix("module."): value for name, value in read_checkpoint(file)["fpn_model"].items()}
        return frozen(Img2Pose(state, *statistics), device)
