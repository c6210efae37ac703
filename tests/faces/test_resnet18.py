import subprocess
import sys

import torch
from safetensors.torch import load_file
from timm.data import IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD
from torchvision.models import resnet18 as torchvision_resnet18
from torchvision.models.feature_extraction import create_feature_extractor
from torchvision.transforms.functional import normalize

from synmorph.backbones import resnet18
from synmorph.weights import store


def test_its_maps_are_those_of_torchvisions_network_with_the_same_weights():
    theirs = torchvision_resnet18().eval()
    theirs.load_state_dict(load_file(store.path("resnet18")))
    images = torch.rand(2, 3, 64, 80, generator=torch.Generator().manual_seed(0))
    taps = create_feature_extractor(theirs, ["relu", "layer1", "layer2", "layer3"])
    expected = list(taps(normalize(images, IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD)).values())
    torch.testing.assert_close(resnet18.load(stages=3)(images), expected, atol=1e-4, rtol=1e-4)


def test_describing_a_model_imports_no_torch_and_its_detector_no_timm():
    code = (
        "import sys; from synmorph.detectors.model import read_model_info; read_model_info('shipped:single'); "
        "assert 'torch' not in sys.modules; import synmorph.detectors.methods.fused; assert 'timm' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
