"""MIPGAN-II against its published schedule: 150 steps, with the generator and the losses at full size."""

import numpy as np
import torch
from filelock import FileLock, Timeout

from benchmarks.bench import CONFIG, Bench, Result, seconds
from synmorph.config.build import Config, load_config
from synmorph.morphing.likeness import Critic
from synmorph.morphing.method import METHODS, Couple, Morph
from synmorph.morphing.methods.mipgan import objective
from synmorph.recognition.protocol import distance

PAIRS, STEPS, TIMED_STEPS = 20, 150, 4
OURS = {"steps": 30, "learning_rate": 0.1, "anneal": True, "exact_every": 1}  # chosen on two other pairs


def mipgan(bench: Bench) -> list[Result]:
    couples = _couples(bench)
    published = keep_baseline(bench, couples)
    ours: list[Morph] = []
    _morph(bench, _config(steps=1), couples[0])
    spent = seconds(lambda: ours.extend(METHODS.load("mipgan", bench.toolkit, _config(**OURS), couples))) / PAIRS
    start, short = (
        [seconds(lambda n=steps: _morph(bench, _published(n), couples[0])) for _ in range(3)][-1]
        for steps in (0, TIMED_STEPS)
    )
    before, theirs, reached = (
        np.mean([_judge(bench, couple, morph) for couple, morph in zip(couples, morphs, strict=True)], axis=0)
        for morphs in (METHODS.load("latent", bench.toolkit, CONFIG, couples), published, ours)
    )
    note = (
        f"{(before[0] - reached[0]) / (before[0] - theirs[0]):.1%} of the baseline's fall in loss; "
        f"dlib to the farther parent {reached[1]:.3f}, baseline {theirs[1]:.3f}"
    )
    return [Result("A MIPGAN morph", "s", start + (short - start) * STEPS / TIMED_STEPS, spent, note)]


def keep_baseline(bench: Bench, couples: list[Couple]) -> list[Morph]:
    """An hour or more on a core, so each pair is kept. Several processes can share the work."""
    files = [bench.work / f"mipgan-{number}.npz" for number in range(PAIRS)]
    for timeout in (0, -1):
        for couple, file in zip(couples, files, strict=True):
            try:
                with FileLock(file.with_suffix(".lock"), timeout):
                    if not file.exists():
                        morph = _morph(bench, _published(STEPS), couple)
                        np.savez(file, image=morph.image, latent=morph.latent)
            except Timeout:
                continue
    return [Morph(**np.load(file)) for file in files]


def _couples(bench: Bench) -> list[Couple]:
    faces = bench.faces(2 * PAIRS)
    return [Couple(*faces[2 * number : 2 * number + 2], 0.5, number) for number in range(PAIRS)]


def _config(**mipgan: float) -> Config:
    return load_config(settings={"morphs.mipgan": mipgan})


def _published(steps: int) -> Config:
    return _config(steps=steps, size=1024, exact_every=1, learning_rate=0.03)


def _morph(bench: Bench, config: Config, couple: Couple) -> Morph:
    return METHODS.load("mipgan", bench.toolkit, config, [couple])[0]


@torch.no_grad()
def _judge(bench: Bench, couple: Couple, morph: Morph) -> tuple[float, float]:
    """MIPGAN's own loss at full size, and dlib's distance to the farther parent."""
    toolkit, settings = bench.toolkit, _published(0).morphs.mipgan
    critic, dlib = Critic(toolkit, settings), toolkit.recogniser("dlib")
    loss = objective(critic, settings, [couple])(critic.recogniser.batch([morph.image]) / 255, torch.empty(0))
    images = (morph.image, couple.a.image, couple.b.image)
    embeddings = dlib.embed([dlib.crop(image, toolkit.detector.find(image)) for image in images])
    return float(loss), float(distance(embeddings[0], embeddings[1:], dlib.metric).max())
