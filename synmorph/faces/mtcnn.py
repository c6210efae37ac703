"""MTCNN (Zhang et al., arXiv 1604.02878), for the crops that the VGGFace2 network and FaceQnet expect.

Boxes are rounded as facenet-pytorch rounds them, counting pixels from 1, so that the crops are the same.
"""

from collections import OrderedDict
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torchvision.ops import nms

from synmorph.arrays import Floats, Image
from synmorph.errors import FailureToAcquire
from synmorph.faces.boxes import on_face
from synmorph.faces.face import Face
from synmorph.weights import store
from synmorph.weights.checkpoint import frozen, read_checkpoint

MODELS = ("mtcnn-pnet", "mtcnn-rnet", "mtcnn-onet")
WINDOW, MIN_FACE, PYRAMID_STEP = 12, 20, 0.709


class CascadeNetwork(nn.Module):
    """One network of the cascade, shaped by its weights. `pools` holds the window after each convolution, or 0."""

    def __init__(self, state: dict[str, Tensor], pools: Sequence[int]) -> None:
        super().__init__()
        layers: OrderedDict[str, nn.Module] = OrderedDict()
        for number, pool in enumerate(pools, 1):
            outputs, inputs, side, _ = state[f"conv{number}.weight"].shape
            layers[f"conv{number}"] = nn.Conv2d(inputs, outputs, side)
            layers[f"prelu{number}"] = nn.PReLU(outputs)
            layers[f"pool{number}"] = nn.MaxPool2d(pool, 2, ceil_mode=True) if pool else nn.Identity()
        number = len(pools) + 1
        head = f"conv{number}"
        if (dense := state.get(f"dense{number}.weight")) is not None:
            # As a convolution over the whole map, which the weights' Caffe origin flattens column by column.
            side = round((dense.shape[1] / outputs) ** 0.5)
            state[f"dense{number}.weight"] = dense.reshape(-1, side, side, outputs).permute(0, 3, 2, 1)
            layers[f"dense{number}"] = nn.Conv2d(outputs, len(dense), side)
            layers[f"prelu{number}"] = nn.PReLU(outputs := len(dense))
            head = f"dense{number + 1}"
        layers["head"] = nn.Conv2d(outputs, 6, 1)
        for part, shape in (("weight", (6, -1, 1, 1)), ("bias", (6,))):
            state[f"head.{part}"] = torch.cat([state[f"{head}_1.{part}"], state[f"{head}_2.{part}"]]).view(shape)
        self.layers = nn.Sequential(layers)
        self.layers.load_state_dict({name: state[name] for name in self.layers.state_dict()})

    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        """Return face probabilities (N, H, W), and offsets of the box's sides (N, H, W, 4) as shares of its size."""
        output = self.layers((pixels - 127.5) / 128).movedim(1, -1)
        return output[..., :2].softmax(-1)[..., 1], output[..., 2:]


class MTCNN(nn.Module):
    def __init__(self, pnet: CascadeNetwork, rnet: CascadeNetwork, onet: CascadeNetwork, fingerprint: str) -> None:
        super().__init__()
        self.pnet, self.rnet, self.onet, self.fingerprint = pnet, rnet, onet, fingerprint

    @torch.inference_mode()
    def box(self, image: Image, face: Face) -> Floats:
        """Return the left, top, right and bottom of the most probable box on `face`."""
        pixels = torch.from_numpy(image.astype(np.float32)).to(next(self.parameters()).device).movedim(-1, 0)[None]
        boxes = self._propose(pixels, smallest=(face.box[2] - face.box[0]) / 2)
        boxes, scores, offsets = self._rescore(self.rnet, pixels, boxes, 24)
        kept = nms(boxes, scores, 0.7)
        boxes, scores, offsets = self._rescore(self.onet, pixels, _square(_shift(boxes, offsets, 1))[kept], 48)
        boxes = _shift(boxes, offsets, 1)
        found = _require_any(on_face(boxes, face.box))
        best = scores[found].argsort(stable=True)[-1]  # scores saturate, and facenet-pytorch takes the last of equals
        return boxes[found][best].cpu().numpy()

    def bounds(self, image: Image, face: Face) -> tuple[int, int, int, int]:
        """Return the box in whole pixels, within the image."""
        left, top, right, bottom = self.box(image, face).clip(0, image.shape[1::-1] * 2).astype(int).tolist()
        return left, top, right, bottom

    def cut(self, image: Image, face: Face) -> Image:
        left, top, right, bottom = self.bounds(image, face)
        return image[top:bottom, left:right]

    def _propose(self, pixels: Tensor, smallest: float) -> Tensor:
        """Propose boxes. Levels that seek faces under `smallest` pixels are skipped, being nearly all of the work."""
        height, width = pixels.shape[2:]
        levels = [pixels.new_empty(0, 9)]
        scale = WINDOW / MIN_FACE
        while min(height, width) * scale >= WINDOW:
            if WINDOW / scale >= smallest:
                level = F.adaptive_avg_pool2d(pixels, (int(height * scale + 1), int(width * scale + 1)))
                (scores,), (offsets,) = self.pnet(level)
                found = scores >= 0.6
                corners = 2 * found.nonzero().flip(1)
                boxes = (torch.cat([corners + 1, corners + WINDOW], 1) / scale).floor()
                levels.append(
                    torch.column_stack([boxes, scores[found], offsets[found]])[nms(boxes, scores[found], 0.5)]
                )
            scale *= PYRAMID_STEP
        boxes, scores, offsets = torch.cat(levels).split([4, 1, 4], 1)
        return _square(_shift(boxes, offsets, 0))[nms(boxes, scores[:, 0], 0.7)]

    def _rescore(
        self, stage: CascadeNetwork, pixels: Tensor, boxes: Tensor, side: int
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Return the boxes that the stage accepts, with its scores and offsets."""
        starts = boxes[:, :2].int().clamp(min=1) - 1
        ends = boxes[:, 2:].minimum(boxes.new_tensor(pixels.shape[:1:-1])).int()
        visible = _require_any((ends > starts).all(1))
        spans = torch.cat([starts, ends], 1)[visible].tolist()
        patches = [F.adaptive_avg_pool2d(pixels[..., y0:y1, x0:x1], (side, side)) for x0, y0, x1, y1 in spans]
        scores, offsets = (output[:, 0, 0] for output in stage(torch.cat(patches)))
        found = scores > 0.7
        return boxes[visible][found], scores[found], offsets[found]


def load(device: str = "cpu") -> MTCNN:
    stages = []
    for name, pools in zip(MODELS, [(2, 0, 0), (3, 3, 0), (3, 3, 2, 0)], strict=True):
        with store.reading(name) as file:
            stages.append(CascadeNetwork(read_checkpoint(file), pools))
    pnet, rnet, onet = stages
    return frozen(MTCNN(pnet, rnet, onet, store.joint_fingerprint(*map(store.fingerprint, MODELS))), device)


def _require_any(mask: Tensor) -> Tensor:
    if not mask.any():
        raise FailureToAcquire("MTCNN does not find the face")
    return mask


def _shift(boxes: Tensor, offsets: Tensor, extra: int) -> Tensor:
    return boxes + offsets * (boxes[:, 2:] - boxes[:, :2] + extra).repeat(1, 2)


def _square(boxes: Tensor) -> Tensor:
    size = boxes[:, 2:] - boxes[:, :2]
    side = size.amax(1, keepdim=True)
    corner = boxes[:, :2] + size / 2 - side / 2
    return torch.cat([corner, corner + side], 1)
