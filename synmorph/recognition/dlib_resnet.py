"""dlib's face recognition ResNet as a batched torch network, read from dlib's own file."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from synmorph.arrays import Floats, Image
from synmorph.faces.alignment import invert, similarity_transform, transform_points
from synmorph.faces.face import Face
from synmorph.recognition.network import RecognitionNetwork
from synmorph.weights import store
from synmorph.weights.checkpoint import frozen

MEAN_RGB = (122.782, 117.001, 104.298)
PADDING = 0.25
STAGES = ((32, 3, False), (64, 4, True), (128, 3, True), (256, 3, True), (256, 1, True))
"""Each stage's channels, its number of blocks, and whether the first block halves the image."""

# Where dlib puts each landmark in the unit square. It leaves out the jaw, the brows and the lower lip.
# fmt: off
TEMPLATE = {
    27: (0.490127, 0.203352), 28: (0.490127, 0.307009), 29: (0.490127, 0.409805), 30: (0.490127, 0.515625),
    31: (0.366880, 0.587326), 32: (0.426036, 0.609345), 33: (0.490127, 0.628106), 34: (0.554217, 0.609345),
    35: (0.613373, 0.587326), 36: (0.121737, 0.216423), 37: (0.187122, 0.178758), 38: (0.265825, 0.179852),
    39: (0.334606, 0.231733), 40: (0.260918, 0.245099), 41: (0.182743, 0.244077), 42: (0.645647, 0.231733),
    43: (0.714428, 0.179852), 44: (0.793132, 0.178758), 45: (0.858516, 0.216423), 46: (0.797510, 0.244077),
    47: (0.719335, 0.245099), 48: (0.254149, 0.780233), 49: (0.340985, 0.745405), 50: (0.428858, 0.727388),
    51: (0.490127, 0.742578), 52: (0.551395, 0.727388), 53: (0.639268, 0.745405), 54: (0.726104, 0.780233),
    60: (0.290379, 0.784792), 61: (0.428096, 0.778746), 62: (0.490127, 0.785343), 63: (0.552157, 0.778746),
    64: (0.689874, 0.784792),
}
# fmt: on


def chip_transform(face: Face, size: int = 150) -> Floats:
    """Return the (2, 3) affine matrix from the image to the chip that dlib's `get_face_chip` cuts."""
    template = (np.array(list(TEMPLATE.values())) + PADDING) / (1 + 2 * PADDING) * size
    to_image = similarity_transform(template, face.landmarks[list(TEMPLATE)])
    centre = transform_points(np.full(2, size / 2), to_image)
    # dlib spans the chip between the centres of its corner pixels, in the image as in the chip.
    scale = np.hypot(*to_image[:, 0])
    linear = to_image[:, :2] * (size - 1 / scale) / (size - 1)
    return invert(np.column_stack([linear, centre - linear @ np.full(2, (size - 1) / 2)]))


class Block(nn.Module):
    def __init__(self, inputs: int, outputs: int, down: bool) -> None:
        super().__init__()
        self.down = down
        self.first = nn.Conv2d(inputs, outputs, 3, stride=2 if down else 1, padding=0 if down else 1)
        self.second = nn.Conv2d(outputs, outputs, 3, padding=1)

    def forward(self, x: Tensor) -> Tensor:
        y = self.second(self.first(x).relu_())
        if self.down:  # dlib's sum extends the smaller operand with zeros, along every axis
            x = F.avg_pool2d(x, 2)
            y = F.pad(y, (0, x.shape[3] - y.shape[3], 0, x.shape[2] - y.shape[2]))
            x = F.pad(x, (0, 0, 0, 0, 0, y.shape[1] - x.shape[1]))
        return (x + y).relu_()


class DlibResNet(RecognitionNetwork):
    metric = "euclidean"
    size = 150
    mean: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("mean", torch.tensor(MEAN_RGB).view(3, 1, 1))
        self.layers = nn.Sequential(nn.Conv2d(3, 32, 7, stride=2), nn.ReLU(inplace=True), nn.MaxPool2d(3, stride=2))
        inputs = 32
        for channels, blocks, down in STAGES:
            for index in range(blocks):
                self.layers.append(Block(inputs, channels, down and index == 0))
                inputs = channels
        self.head = nn.Linear(inputs, 128, bias=False)

    def transform(self, image: Image, face: Face) -> Floats:
        return chip_transform(face, self.size)

    def forward(self, crops: Tensor) -> Tensor:
        x = ((crops - self.mean) / 256).contiguous(memory_format=torch.channels_last)
        return self.head(self.layers(x).mean((2, 3)))


def load(device: str = "cpu") -> DlibResNet:
    network = DlibResNet().requires_grad_(False)
    convolutions = [module for module in network.modules() if isinstance(module, nn.Conv2d)]
    tensors = _parameters(store.path("dlib").read_bytes(), [b"con_4", b"affine_"] * len(convolutions) + [b"fc_2"])
    for convolution in convolutions:
        assert convolution.bias is not None
        filters, bias = next(tensors).split(convolution.weight.numel())
        gamma, beta = next(tensors).chunk(2)
        convolution.weight.copy_(filters.view_as(convolution.weight) * gamma.view(-1, 1, 1, 1))
        convolution.bias.copy_(bias * gamma + beta)
    network.head.weight.copy_(next(tensors).view(-1, 128).T)
    network.fingerprint = store.fingerprint("dlib")
    return frozen(network, device)


def _parameters(data: bytes, tags: list[bytes]) -> Iterator[Tensor]:
    """Yield the flat tensor behind each layer's tag, in the file's order, which runs from the input to the output."""
    position = 0

    def integer() -> int:  # a byte that gives the length, then the value
        nonlocal position
        start = position + 1
        position = start + (data[position] & 0x0F)
        return int.from_bytes(data[start:position], "little")

    for tag in tags:
        position = data.index(tag, position) + len(tag)
        if tag == b"fc_2":
            integer(), integer()  # the numbers of outputs and inputs
        _version, *shape = (integer() for _ in range(5))
        values = np.frombuffer(data, "<f4", int(np.prod(shape)), position)
        position += values.nbytes
        yield torch.from_numpy(values.copy())
