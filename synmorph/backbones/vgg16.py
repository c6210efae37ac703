"""The features of VGG-16 that MIPGAN's perceptual loss compares."""

from torch import Tensor, nn
from torchvision.models.vgg import cfgs, make_layers

from synmorph.weights import imagenet, store
from synmorph.weights.checkpoint import frozen, read_checkpoint

TAPS = (1, 3, 8, 15)
"""conv1_1, conv1_2, conv2_2 and conv3_3, each after its ReLU."""


class VGG16Features(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.features = make_layers(cfgs["D"][:9])

    def forward(self, images: Tensor) -> list[Tensor]:
        """`images` is (N, 3, H, W), RGB, 0 to 1."""
        x, maps = imagenet.standardise(images), []
        for index, layer in enumerate(self.features):
            x = layer(x)
            if index in TAPS:
                maps.append(x)
        return maps


def load(device: str = "cpu") -> VGG16Features:
    network = VGG16Features()
    with store.reading("vgg16") as file:
        state = read_checkpoint(file)
        network.load_state_dict({name: state[name] for name in network.state_dict()})
    return frozen(network, device)
