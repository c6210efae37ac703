"""Training on CUDA. Without a GPU, tagged tensors show where each tensor lies, but nothing of speed or precision."""

import threading
from dataclasses import replace

import numpy as np
import pytest
import torch

from synmorph.detectors.catalogue import make_detector
from synmorph.detectors.networks.batches import training_batches
from synmorph.detectors.networks.loop import TrainingLoop, training_dtype
from synmorph.detectors.training.fitting import train_models
from synmorph.detectors.training.input_store import InputStore
from synmorph.detectors.training.recipe import Part, Recipe
from synmorph.errors import SynmorphError
from synmorph.faces.acquisition import acquire
from synmorph.io.folder import Folder
from synmorph.runtime.executor import Resource
from synmorph.toolkit import Toolkit
from tests.tagged_gpu import TaggedGpu

pytestmark = pytest.mark.filterwarnings("ignore:.*CUDA is not available")


@pytest.fixture
def gpu(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda including_emulation=True: True)
    with TaggedGpu() as tagged:
        yield tagged


def test_a_network_trains_resumes_and_scores_on_the_gpu(gpu, small, stripes, tmp_path):
    detector = make_detector("siamese", small, Toolkit("cuda"))
    arrays, _ = detector.fit(*stripes, 0, Folder(tmp_path))
    resumed = TrainingLoop(detector, *stripes, 0, Folder(tmp_path))
    assert len(resumed.history) == 2 and gpu.holds(resumed.train_steps([1]))
    detector.load(arrays)
    assert all(map(gpu.holds, detector.network.state_dict().values()))
    assert np.isfinite(detector.decide(detector.embed(stripes[1].inputs))).all()


def test_texture_features_are_computed_on_the_gpu(toolkit, portraits):
    photo = acquire(toolkit.face_locator, portraits[0], "")
    with TaggedGpu() as gpu:
        there = make_detector("texture", {}, Toolkit("cuda")).prepare_to_score(photo, None)
    here = make_detector("texture", {}, toolkit).prepare_to_score(photo, None)
    assert gpu.operations and np.allclose(there["features"], here["features"], atol=1e-3)


def test_the_gpu_trains_in_half_precision(gpu, small, stripes, tmp_path, monkeypatch):
    loop = TrainingLoop(make_detector("xception", small, Toolkit("cuda")), *stripes, 0, Folder(tmp_path))
    asked, autocast = [], torch.autocast
    monkeypatch.setattr(
        torch, "autocast", lambda *given, **more: asked.append((*given, more)) or autocast("cpu", None, False)
    )
    loop.train_steps([0])
    assert asked[0] == ("cuda", torch.bfloat16, {"enabled": True})
    monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda including_emulation=True: False)
    assert training_dtype("cuda") == torch.float16


def test_a_gpus_batches_are_the_cpus_but_are_made_ahead_on_other_threads(small, stripes, toolkit):
    settings, threads, second_read = make_detector("siamese", small, toolkit).settings, [], threading.Event()

    class Watched:
        def __getitem__(self, rows):
            threads.append(threading.current_thread())
            if len(threads) > 1:
                second_read.set()
            return stripes[0].inputs[rows]

    ahead = training_batches(replace(stripes[0], inputs=Watched()), settings, 0, range(20), "cuda")
    first = next(ahead)
    assert second_read.wait(60) and threading.current_thread() not in threads
    for there, here in zip([first, *ahead], training_batches(stripes[0], settings, 0, range(20), "cpu"), strict=True):
        assert np.array_equal(there.crops, here.crops) and np.array_equal(there.classes, here.classes)


def cramped(most, small, stripes, toolkit, folder):
    """A loop whose network runs out of memory on more than `most` images. Batch norm is frozen, so sums are exact."""
    loop = TrainingLoop(make_detector("xception", small | {"batch": 16}, toolkit), *stripes, 0, Folder(folder))
    loop.dtype, loop.gradients = torch.float32, []

    def limit(network, arguments):
        network.eval()
        if len(arguments[0]) > most:
            raise torch.OutOfMemoryError

    loop.detector.network.register_forward_pre_hook(limit)
    head = loop.detector.network.head.weight
    loop.optimiser.register_step_pre_hook(lambda *_: loop.gradients.append(head.grad.clone()))
    return loop


def test_a_batch_that_does_not_fit_is_halved_and_gives_the_same_step(small, stripes, toolkit, tmp_path):
    whole, halved = (cramped(most, small, stripes, toolkit, tmp_path) for most in (16, 5))
    torch.testing.assert_close(halved.train_steps([0]), whole.train_steps([0]), atol=1e-4, rtol=1e-3)
    torch.testing.assert_close(halved.gradients, whole.gradients, atol=1e-4, rtol=1e-3)
    assert (whole.pieces, halved.pieces) == (1, 4)
    with pytest.raises(SynmorphError, match="4 images does not fit"):
        cramped(3, small, stripes, toolkit, tmp_path).train_steps([0])


@pytest.mark.parametrize(("name", "fit"), [("xception", Resource.GPU), ("ddfr", Resource.CORE)])
def test_only_a_networks_fit_takes_a_whole_gpu(name, fit, tiny, small, in_process, tmp_path):
    detector = make_detector(name, small if name == "xception" else {}, in_process.toolkit)
    recipe = Recipe.of(name, detector, [(tiny, Part(methods="ubo", attempts=1))], 0)
    few = {split: getattr(recipe, split).groupby("label").head(2) for split in ("train", "dev")}
    train_models(InputStore(in_process, Folder(tmp_path)), {str(tmp_path / "model"): replace(recipe, **few)})
    assert [ran for ran in in_process.ran if ran[0] == "fit" or ran[1] == Resource.GPU] == [("fit", fit)]


@pytest.mark.gpu
@pytest.mark.parametrize("bfloat16", [True, False])
def test_a_network_learns_on_a_real_gpu(bfloat16, small, stripes, toolkit, tmp_path, monkeypatch):
    if not bfloat16:  # as on cards before Ampere
        monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda including_emulation=True: including_emulation)
    settings = small | {"images": 960, "batch": 16, "learning_rate": 5e-4}
    arrays, history = make_detector("siamese", settings, Toolkit("cuda")).fit(*stripes, 0, Folder(tmp_path))
    there, here = (make_detector("siamese", settings, kit) for kit in (Toolkit("cuda"), toolkit))
    there.load(arrays), here.load(arrays)
    assert max(check["auc"] for check in history) > 0.9
    np.testing.assert_allclose(*(one.decide(one.embed(stripes[1].inputs)) for one in (there, here)), atol=1e-3)
