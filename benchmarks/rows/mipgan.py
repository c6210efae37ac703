"""MIPGAN-II against its published schedule: 150 steps, with the generator and the losses at full size."""

import numpy as np
import torch
from filelock import FileLock, Timeout

from benchmarks.bench import CONFIG, Bench, Result, seconds
from synmorph.config.build import Config, load_config
from synmorph.morphing.losses import LossNetworks
from synmorph.morphing.method import Morph, ParentPair
from synmorph.morphing.methods.mipgan import objective
from synmorph.recognition.protocol import distance

PAIRS, STEPS, TIMED_STEPS = 20, 150, 4
OURS = {"steps": 30, "learning_rate": 0.1, "anneal": True, "exact_every": 1}  # chosen on two other pairs


def mipgan(bench: Bench) -> list[Result]:
    pairs = _pairs(bench)
    published = keep_baseline(bench, pairs)
    ours: list[Morph] = []
    _morph(bench, _config(steps=1), pairs[0])
    spent = seconds(lambda: ours.extend(_config(**OURS).method("mipgan").morph(bench.toolkit, pairs))) / PAIRS
    start, short = (
        [seconds(lambda n=steps: _morph(bench, _published(n), pairs[0])) for _ in range(3)][-1]
        for steps in (0, TIMED_STEPS)
    )
    before, theirs, reached = (
        np.mean([_judge(bench, pair, morph) for pair, morph in zip(pairs, morphs, strict=True)], axis=0)
        for morphs in (CONFIG.method("latent").morph(bench.toolkit, pairs), published, ours)
    )
    note = (
        f"{(before[0] - reached[0]) / (before[0] - theirs[0]):.1%} of the baseline's fall in loss; "
        f"dlib to the farther parent {reached[1]:.3f}, baseline {theirs[1]:.3f}"
    )
    return [Result("A MIPGAN morph", "s", start + (short - start) * STEPS / TIMED_STEPS, spent, note)]


def keep_baseline(bench: Bench, pairs: list[ParentPair]) -> list[Morph]:
    """An hour or more on a core, so each pair is kept. Several processes can share the work."""
    files = [bench.work / f"mipgan-{number}.npz" for number in range(PAIRS)]
    for timeout in (0, -1):
        for pair, file in zip(pairs, files, strict=True):
            try:
                with FileLock(file.with_suffix(".lock"), timeout):
                    if not file.exists():
                        morph = _morph(bench, _published(STEPS), pair)
                        np.savez(file, image=morph.image, latent=morph.latent)
            except Timeout:
                continue
    return [Morph(**np.load(file)) for file in files]


def _pairs(bench: Bench) -> list[ParentPair]:
    faces = bench.faces(2 * PAIRS)
    return [ParentPair(*faces[2 * number : 2 * number + 2], 0.5, number) for number in range(PAIRS)]


def _config(**mipgan: float) -> Config:
    return load_config(settings={"morphs.mipgan": mipgan})


def _published(steps: int) -> Config:
    return _config(steps=steps, size=1024, exact_every=1, learning_rate=0.03)


def _morph(bench: Bench, config: Config, pair: ParentPair) -> Morph:
    return config.method("mipgan").morph(bench.toolkit, [pair])[0]


@torch.no_grad()
def _judge(bench: Bench, pair: ParentPair, morph: Morph) -> tuple[float, float]:
    """MIPGAN's own loss at full size, and dlib's distance to the farther parent."""
    toolkit, settings = bench.toolkit, _published(0).morphs.mipgan
    networks, dlib = LossNetworks.load(toolkit, settings), toolkit.recogniser("dlib")
    loss = objective(networks, settings, [pair])(networks.recogniser.batch([morph.image]) / 255, torch.empty(0))
    images = (morph.image, pair.a.image, pair.b.image)
    embeddings = dlib.embed([dlib.crop(image, toolkit.face_locator.find(image)) for image in images])
    return float(loss), float(distance(embeddings[0], embeddings[1:], dlib.metric).max())
