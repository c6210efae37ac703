"""facenet-pytorch's Inception-ResNet v1, trained on VGGFace2, on the MTCNN crop. Layers have the file's names."""

from collections import OrderedDict

import cv2
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from synmorph.arrays import Floats, Image
from synmorph.faces import mtcnn
from synmorph.faces.face import Face
from synmorph.recognition.network import RecognitionNetwork
from synmorph.weights import store
from synmorph.weights.checkpoint import frozen, read_checkpoint

Kernel = int | tuple[int, int]


class Conv(nn.Module):
    def __init__(self, inputs: int, outputs: int, kernel: Kernel, stride: int = 1, padding: str = "same") -> None:
        super().__init__()
        self.conv = nn.Conv2d(inputs, outputs, kernel, stride, padding if stride == 1 else "valid", bias=False)
        self.bn: nn.Module = nn.BatchNorm2d(outputs, eps=1e-3)

    def fold(self) -> None:
        assert isinstance(self.bn, nn.BatchNorm2d)
        self.conv, self.bn = nn.utils.fuse_conv_bn_eval(self.conv, self.bn), nn.Identity()

    def forward(self, x: Tensor) -> Tensor:
        return self.bn(self.conv(x)).relu_()


def branch(inputs: int, width: int, *kernels: Kernel, down_to: int = 0) -> nn.Module:
    """Chain a 1 x 1 convolution and one for each kernel. With `down_to` channels, a last one halves the image."""
    layers = [Conv(inputs, width, 1), *(Conv(width, width, kernel) for kernel in kernels)]
    if down_to:
        layers.append(Conv(width, down_to, 3, stride=2))
    return nn.Sequential(*layers) if len(layers) > 1 else layers[0]


class Mixed(nn.Module):
    def __init__(self, *branches: nn.Module) -> None:
        super().__init__()
        self.branches = branches
        for index, module in enumerate(branches):
            self.add_module(f"branch{index}", module)

    def forward(self, x: Tensor) -> Tensor:
        return torch.cat([module(x) for module in self.branches], 1)


class Residual(Mixed):
    def __init__(self, channels: int, width: int, scale: float, *kernels: list[Kernel], relu: bool = True) -> None:
        super().__init__(branch(channels, width), *(branch(channels, width, *chain) for chain in kernels))
        self.conv2d = nn.Conv2d(width * len(self.branches), channels, 1)
        self.scale, self.relu = scale, relu

    def forward(self, x: Tensor) -> Tensor:
        x = x.add(self.conv2d(super().forward(x)), alpha=self.scale)
        return x.relu_() if self.relu else x


def inception_resnet_v1() -> nn.Sequential:
    pool = nn.MaxPool2d(3, stride=2)
    layers = OrderedDict(
        conv2d_1a=Conv(3, 32, 3, stride=2),
        conv2d_2a=Conv(32, 32, 3, padding="valid"),
        conv2d_2b=Conv(32, 64, 3),
        maxpool_3a=pool,
        conv2d_3b=Conv(64, 80, 1),
        conv2d_4a=Conv(80, 192, 3, padding="valid"),
        conv2d_4b=Conv(192, 256, 3, stride=2),
        repeat_1=nn.Sequential(*(Residual(256, 32, 0.17, [3], [3, 3]) for _ in range(5))),
        mixed_6a=Mixed(Conv(256, 384, 3, stride=2), branch(256, 192, 3, down_to=256), pool),
        repeat_2=nn.Sequential(*(Residual(896, 128, 0.1, [(1, 7), (7, 1)]) for _ in range(10))),
        mixed_7a=Mixed(
            branch(896, 256, down_to=384), branch(896, 256, down_to=256), branch(896, 256, 3, down_to=256), pool
        ),
        repeat_3=nn.Sequential(*(Residual(1792, 192, 0.2, [(1, 3), (3, 1)]) for _ in range(5))),
        block8=Residual(1792, 192, 1, [(1, 3), (3, 1)], relu=False),
        avgpool_1a=nn.AdaptiveAvgPool2d(1),
        flatten=nn.Flatten(),
        last_linear=nn.Linear(1792, 512, bias=False),
        last_bn=nn.BatchNorm1d(512, eps=1e-3),
    )
    return nn.Sequential(layers)


class VGGFace2(RecognitionNetwork):
    size = 160

    def __init__(self, layers: nn.Module, detector: mtcnn.MTCNN) -> None:
        super().__init__()
        self.layers, self.detector = layers, detector
        self.fingerprint = store.joint_fingerprint(store.fingerprint("vggface2"), detector.fingerprint)

    def transform(self, image: Image, face: Face) -> Floats:
        corner, end = np.reshape(self.detector.bounds(image, face), (2, 2))
        scale = self.size / (end - corner)
        return np.column_stack([np.diag(scale), (0.5 - corner) * scale - 0.5])

    def crop(self, image: Image, face: Face) -> Image:
        return cv2.resize(self.detector.cut(image, face), (self.size, self.size), interpolation=cv2.INTER_AREA)

    def forward(self, crops: Tensor) -> Tensor:
        return F.normalize(self.layers((crops - 127.5) / 128))


def load(device: str = "cpu") -> VGGFace2:
    store.require(["vggface2", *mtcnn.MODELS])
    layers = inception_resnet_v1().eval()
    with store.reading("vggface2") as file:
        layers.load_state_dict({k: v for k, v in read_checkpoint(file).items() if not k.startswith("logits.")})
    for module in list(layers.modules()):
        if isinstance(module, Conv):
            module.fold()
    return frozen(VGGFace2(layers, mtcnn.load()), device)
