"""Steps of EfficientNet-B0 at 224 px, against a plain timm loop that reads the image files."""

import tempfile
from pathlib import Path

import numpy as np
import timm
import timm.data
import torch
from torchvision.datasets import ImageFolder

from benchmarks.bench import Bench, Result, in_turns
from synmorph.detectors.catalogue import make_detector
from synmorph.detectors.detector import Examples
from synmorph.detectors.networks.loop import TrainingLoop
from synmorph.io.folder import Folder
from synmorph.io.png import encode_png

BATCH = 16


def training(bench: Bench) -> list[Result]:
    faces, classes = bench.faces(BATCH), np.arange(BATCH) % 2
    with tempfile.TemporaryDirectory() as scratch:
        for number, face in enumerate(faces):
            Folder(scratch).write(f"images/{number % 2}/{number}.png", encode_png(face.image, None))
        images = ImageFolder(Path(scratch, "images"), timm.data.create_transform(224, is_training=True))
        loader = torch.utils.data.DataLoader(images, BATCH, shuffle=True)
        network = timm.create_model("efficientnet_b0", num_classes=2).to(bench.device)
        optimiser = torch.optim.Adam(network.parameters())

        def baseline() -> None:
            for batch, labels in loader:
                loss = torch.nn.functional.cross_entropy(network(batch.to(bench.device)), labels.to(bench.device))
                optimiser.zero_grad()
                loss.backward()
                optimiser.step()
                loss.item()

        detector = make_detector("siamese", {"batch": BATCH, "pretrained": False}, bench.toolkit)
        np.save(cache := f"{scratch}/crops.npy", detector.encode([detector.prepare(face, None) for face in faces]))
        examples = Examples(np.load(cache, mmap_mode="r"), classes, np.ones(BATCH), np.arange(BATCH))
        loop, steps = TrainingLoop(detector, examples, examples, 0, Folder(scratch)), iter(range(99))
        times = in_turns(baseline, lambda: loop.train_steps([next(steps)]).item(), 5, BATCH)
        return [Result("Training EfficientNet-B0, an image", "ms", *times)]
