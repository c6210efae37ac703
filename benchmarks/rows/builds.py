"""Whole builds: how many renders an identity takes, and what a second worker buys."""

import tempfile

import numpy as np

import synmorph
from benchmarks.bench import CONFIG, Bench, Result, seconds
from synmorph.generators.directions import Directions

IDENTITIES = 500
AT_THE_PAPERS_DISTANCE = {"seed": CONFIG.seed, "identities.count": IDENTITIES, "identities.distinct": False}
SAMPLE_AND_REJECT = {
    "identities.steering": 0,
    "identities.at_most": dict.fromkeys(CONFIG.identities.at_most),
    "identities.neutral": dict.fromkeys(("backdrop", "redness", "yellowness")),
    "identities.truncation": 0.7,
    "passport": {"max_mouth_opening": 9, "min_sharpness": 0},
}
"""The `paper` preset's loop. It keeps our screen for age and gender, which spares it renders."""


def renders(bench: Bench) -> list[Result]:
    """A count and no time, so both datasets are kept."""
    sets = [
        synmorph.build(bench.work / name, settings=AT_THE_PAPERS_DISTANCE | settings, until="identities")
        for name, settings in (("sample-and-reject", SAMPLE_AND_REJECT), ("steered", {}))
    ]
    counts = [1 + sum(dataset.info.rejections.values()) / IDENTITIES for dataset in sets]
    spreads = ", ".join(f"{name} {a:.2f} and {b:.2f}" for name, (a, b) in _spreads(sets).items())
    return [Result(f"Renders an identity, at {IDENTITIES}", "", *counts, f"standard deviations: {spreads}")]


def workers(bench: Bench) -> list[Result]:
    """From the call to its return, Ray's start included."""

    def build(preset: str, count: int) -> float:
        with tempfile.TemporaryDirectory(dir=bench.work) as out:
            return seconds(lambda: synmorph.build(out, preset, seed=CONFIG.seed, resources=synmorph.Resources(count)))

    return [Result(f"`{name}` on two workers", "s", build(name, 1), build(name, 2)) for name in ("demo", "standard")]


def _spreads(sets: list[synmorph.Dataset]) -> dict[str, list[float]]:
    """Age and gender as the latents predict them, and the lightness of the nose's bridge in 0 to 255."""
    spreads: dict[str, list[float]] = {"age": [], "gender": [], "skin tone": []}
    for dataset in sets:
        values = Directions.read().predict(np.stack(list(dataset.latents().values())))
        values["skin tone"] = [dataset.image(path)[520:580, 490:534].mean() for path in dataset.manifest["path"]]
        for name, found in spreads.items():
            found.append(float(np.std(values[name])))
    return spreads
