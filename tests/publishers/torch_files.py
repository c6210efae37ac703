"""The publishers' torch checkpoints."""

import pkgutil

import numpy as np
import torch
from torchvision.models import resnet18, vgg16

from synmorph.recognition.vggface2 import inception_resnet_v1
from synmorph.weights.records import RECORDS
from tests.publishers.seeded import shapes_of, state

POSE_MEAN = np.array([-0.02, 0.03, 0.01, 0.05, 0.2, 3.0])
POSE_STDDEV = np.array([0.05, 0.1, 0.03, 0.02, 0.03, 0.1])

MTCNN_LAYERS = {
    "pnet": {"conv1": (10, 3, 3, 3), "conv2": (16, 10, 3, 3), "conv3": (32, 16, 3, 3)},
    "rnet": {"conv1": (28, 3, 3, 3), "conv2": (48, 28, 3, 3), "conv3": (64, 48, 2, 2), "dense4": (128, 576)},
    "onet": {
        "conv1": (32, 3, 3, 3),
        "conv2": (64, 32, 3, 3),
        "conv3": (64, 64, 3, 3),
        "conv4": (128, 64, 2, 2),
        "dense5": (256, 1152),
    },
}
MTCNN_HEADS = {
    "pnet": {"conv4_1": (2, 32, 1, 1), "conv4_2": (4, 32, 1, 1)},
    "rnet": {"dense5_1": (2, 128), "dense5_2": (4, 128)},
    "onet": {"dense6_1": (2, 256), "dense6_2": (4, 256), "dense6_3": (10, 256)},
}
DEEPFACE_NETWORKS = {
    "deepface-arcface": "ArcFace:base_model",
    "deepface-facenet": "Facenet:InceptionResNetV1",
    "deepface-vgg-face": "VGGFace:base_model",
}


def with_biases(layers):
    return {f"{name}.weight": shape for name, shape in layers.items()} | {
        f"{name}.bias": shape[:1] for name, shape in layers.items()
    }


def save_legacy(document, file):
    torch.save(document, file, _use_new_zipfile_serialization=False)


def write_mtcnn(file, face_logit=3.0):
    """The file's name says which stage. With the default logit, nearly every window is a face."""
    layers, heads = MTCNN_LAYERS[file.stem], MTCNN_HEADS[file.stem]
    slopes = {f"prelu{name[-1]}.weight": shape[:1] for name, shape in layers.items()}
    weights = state(with_biases(layers | heads) | slopes)
    scores, offsets, *_ = heads
    weights[f"{scores}.weight"] = weights[f"{scores}.weight"] * 0.3
    weights[f"{scores}.bias"] = torch.tensor([0, face_logit])
    for part in ("weight", "bias"):
        weights[f"{offsets}.{part}"] = weights[f"{offsets}.{part}"] * 0.05
    save_legacy(weights, file)


def write_vggface2(file):
    save_legacy(state(shapes_of(inception_resnet_v1) | with_biases({"logits": (8631, 512)})), file)


def write_vgg16(file):
    save_legacy(state(shapes_of(vgg16)), file)


def write_img2pose(file, channels=256, width=1024, face_logit=3.0):
    """With the names of torchvision 0.8, which the authors used. The defaults are the real sizes."""
    layers = {
        "rpn.head.conv": (channels, channels, 3, 3),
        "rpn.head.cls_logits": (3, channels, 1, 1),
        "rpn.head.bbox_pred": (12, channels, 1, 1),
        "roi_heads.class_predictor.cls_score": (2, width),
        "roi_heads.box_predictor.dof_pred.0": (256, width),
        "roi_heads.box_predictor.dof_pred.3": (12, 256),
    }
    for level in range(4):
        layers[f"backbone.fpn.inner_blocks.{level}"] = (channels, 64 << level, 1, 1)
        layers[f"backbone.fpn.layer_blocks.{level}"] = (channels, channels, 3, 3)
    for head in ("box_head", "class_head"):
        layers |= {f"roi_heads.{head}.fc6": (width, channels * 49), f"roi_heads.{head}.fc7": (width, width)}
    body = {k: v for k, v in shapes_of(resnet18).items() if not k.startswith("fc.") and "num_batches" not in k}
    norm = shapes_of(lambda: torch.nn.BatchNorm1d(256))
    weights = state(
        with_biases(layers)
        | {f"backbone.body.{name}": shape for name, shape in body.items()}
        | {f"roi_heads.box_predictor.dof_pred.1.{name}": shape for name, shape in norm.items()}
    )
    # Small features keep the proposals near their anchors, and the logits leave the larger anchors in front.
    for name in [*(f"backbone.fpn.layer_blocks.{level}" for level in range(4)), "rpn.head.bbox_pred"]:
        weights[f"{name}.weight"] = weights[f"{name}.weight"] * 0.03
    weights["rpn.head.cls_logits.weight"] = weights["rpn.head.cls_logits.weight"].abs()
    for level in range(4):
        weights[f"backbone.fpn.layer_blocks.{level}.weight"] *= 4.0 ** (level - 3)
    weights["roi_heads.class_predictor.cls_score.bias"] = torch.tensor([0, face_logit])
    torch.save({"fpn_model": {f"module.{name}": value for name, value in weights.items()}}, file)


def write_deepface(file):
    """The file's name says which network."""
    (name,) = (name for name in DEEPFACE_NETWORKS if RECORDS[name].filename == file.name)
    build = pkgutil.resolve_name(f"deepface.models.facial_recognition.pytorch.{DEEPFACE_NETWORKS[name]}")
    torch.save(state(shapes_of(build)), file)
