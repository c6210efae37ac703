import timm
import torch
from timm.data import IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD
from torchvision.transforms.functional import normalize

from synmorph.backbones import resnet18
from synmorph.weights import store


def test_its_maps_are_timms():
    file = {"file": str(store.path("resnet18"))}
    theirs = timm.create_model("resnet18", True, pretrained_cfg_overlay=file, features_only=True, out_indices=range(4))
    images = torch.rand(2, 3, 64, 80, generator=torch.Generator().manual_seed(0))
    expected = theirs.eval()(normalize(images, IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD))
    torch.testing.assert_close(resnet18.load(stages=3)(images), expected, atol=1e-4, rtol=1e-4)
