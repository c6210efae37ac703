import torch
from torchvision.models import VGG16_Weights, vgg16
from torchvision.models.feature_extraction import create_feature_extractor
from torchvision.transforms.functional import normalize

from synmorph.backbones.vgg16 import load
from tests.publishers.seeded import normal
from tests.publishers.torch_files import write_vgg16


def test_the_four_maps_are_torchvisions(slot):
    write_vgg16(slot("vgg16"))
    with torch.device("meta"):
        theirs = vgg16()
    theirs.load_state_dict(torch.load(slot("vgg16")), assign=True)
    convolutions = [index for index, layer in enumerate(theirs.features) if isinstance(layer, torch.nn.Conv2d)]
    taps = [str(convolutions[nth] + 1) for nth in (0, 1, 3, 6)]
    recipe = VGG16_Weights.IMAGENET1K_V1.transforms()
    images = normal("images", 2, 3, 24, 32).sigmoid().requires_grad_()
    expected = create_feature_extractor(theirs.features, taps)(normalize(images, recipe.mean, recipe.std))

    network = load()
    maps = network(images)
    torch.testing.assert_close(maps, list(expected.values()), atol=1e-4, rtol=0)
    assert [tuple(features.shape[1:3]) for features in maps] == [(64, 24), (64, 24), (128, 12), (256, 6)]
    assert torch.autograd.grad(sum(features.sum() for features in maps), images)[0].abs().sum() > 0
    assert not any(parameter.requires_grad for parameter in network.parameters())
