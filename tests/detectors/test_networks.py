import copy
from dataclasses import replace

import numpy as np
import pytest
import timm
import torch

from synmorph.backbones.fast_layers import speed_up
from synmorph.detectors.catalogue import make_detector
from synmorph.detectors.detector import SEEN, Diverged
from synmorph.detectors.networks import augmentation
from synmorph.errors import SynmorphError
from synmorph.io.folder import Folder
from synmorph.weights import store


class Killed(Exception):
    pass


class DyingInputs:
    """Stops the training that reads it, once there is a checkpoint."""

    def __init__(self, inputs, scratch):
        self.inputs, self.scratch = inputs, scratch

    def __getitem__(self, rows):
        if self.scratch.exists(SEEN):
            raise Killed
        return self.inputs[rows]


@pytest.mark.parametrize("side", [64, 75])
def test_fast_layers_keep_values_and_gradients(side):
    torch.manual_seed(0)
    stock = timm.create_model("efficientnet_b0", num_classes=3).to(memory_format=torch.channels_last)
    fast, images = copy.deepcopy(stock), torch.randn(4, 3, side, side)
    speed_up(fast)
    assert {type(layer) for layer in fast.modules()} - {type(layer) for layer in stock.modules()}
    outputs = [network(images) for network in (stock, fast)]
    for output in outputs:
        output.square().sum().backward()
    torch.testing.assert_close(*outputs, atol=1e-3, rtol=1e-3)
    for (name, expected), found in zip(stock.named_parameters(), fast.parameters(), strict=True):
        if expected.ndim == 4:
            assert (found.grad - expected.grad).norm() < 0.01 * expected.grad.norm(), name


@pytest.mark.parametrize(
    ("name", "settings"),
    [("siamese", {}), ("siamese", {"classes": "tools", "optimiser": "rmsprop"}), ("xception", {"optimiser": "sgd"})],
)
def test_a_network_learns_what_is_plain_to_see(name, settings, small, stripes, toolkit, tmp_path):
    rate = 0.05 if settings.get("optimiser") == "sgd" else 3e-3
    tiny = {"backbone": "test_resnet", "pretrained": False, "images": 640, "batch": 16, "learning_rate": rate}
    detector = make_detector(name, small | settings | tiny, toolkit)
    arrays, history = detector.fit(*stripes, 0, Folder(tmp_path))
    detector.load(arrays)
    scores, is_morph = detector.decide(detector.embed(stripes[1].inputs)), stripes[1].is_morph
    assert [check["images"] for check in history] == [320, 640]
    assert scores[is_morph].min() > 0.5 > scores[~is_morph].max()
    assert scores.min() >= 0 and scores.max() <= 1


def test_a_resumed_run_ends_as_an_unbroken_one(small, stripes, toolkit, tmp_path):
    (train, dev), scratch = stripes, Folder(tmp_path / "broken")
    whole, history = make_detector("siamese", small, toolkit).fit(train, dev, 3, Folder(tmp_path / "whole"))
    with pytest.raises(Killed):
        dying = replace(train, inputs=DyingInputs(train.inputs, scratch))
        make_detector("siamese", small, toolkit).fit(dying, dev, 3, scratch)
    assert scratch.read(SEEN) == b"16"
    resumed, again = make_detector("siamese", small, toolkit).fit(train, dev, 3, scratch)
    assert again == history
    assert all(np.array_equal(resumed[key], whole[key]) for key in whole)


def test_training_stops_when_dev_gets_no_better(small, stripes, toolkit, tmp_path):
    train, dev = stripes
    alike = replace(dev, inputs=np.zeros_like(dev.inputs))
    detector = make_detector("xception", small | {"images": 80, "checks": 10, "patience": 2}, toolkit)
    assert len(detector.fit(train, alike, 0, Folder(tmp_path))[1]) == 3


def test_divergence_is_named(small, stripes, toolkit, tmp_path):
    detector = make_detector("xception", small | {"optimiser": "sgd", "learning_rate": 1e30}, toolkit)
    with pytest.raises(Diverged, match="learning rate"):
        detector.fit(*stripes, 0, Folder(tmp_path))


@pytest.mark.parametrize(("name", "size"), [("morphhrnet", 32), ("xception", 71)])
def test_the_papers_architectures_build_from_scratch(name, size, toolkit):
    detector = make_detector(name, {"pretrained": False, "size": size}, toolkit)
    detector.fetch()
    assert detector.embed(np.zeros((2, size, size, 3), np.uint8)).shape == (2, 1)


def test_weights_from_a_file_are_used(small, toolkit):
    pinned, named = (
        make_detector("siamese", small | extra, toolkit)
        for extra in ({}, {"backbone": "resnet18", "weights": str(store.path("resnet18"))})
    )
    pinned.fetch(), named.fetch()
    assert torch.equal(pinned.network.backbone.conv1.weight, named.network.backbone.conv1.weight)
    assert named.origin == store.fingerprint("resnet18")


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"backbone": "nonesuch"}, "timm has no backbone"),
        ({"backbone": "local-dir:resnet18"}, "timm has no backbone"),
        ({"backbone": "resnet10t.nonesuch"}, "cannot be had.*pretrained=false"),
        ({"weights": "absent.safetensors"}, "not a file"),
    ],
)
def test_missing_weights_stop_training(settings, message, toolkit):
    with pytest.raises(SynmorphError, match=message):
        make_detector("siamese", settings, toolkit).fetch()


@pytest.mark.parametrize("change", augmentation.Augmentation.model_fields)
def test_each_augmentation_changes_the_picture_but_not_its_form(change, portraits):
    crop = portraits[0][::8, ::8].copy()
    only = augmentation.Augmentation(**dict.fromkeys(augmentation.Augmentation.model_fields, 0) | {change: 1})
    changed = only.apply(crop, np.random.default_rng(1))
    assert (changed.shape, changed.dtype) == (crop.shape, crop.dtype)
    assert 0 < np.abs(changed.astype(int) - crop).mean() < 70
