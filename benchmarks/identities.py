"""Measure how distinct 500 identities are, and what the last 50 of them cost.

python -m benchmarks.identities NEW_FOLDER [--identities 500]

The cost is the one worker's processor time, in plain renders. These are timed warm, before and after the build.
"""

import threading
from pathlib import Path

import numpy as np
import psutil
import typer

import synmorph
from benchmarks.bench import CONFIG, seconds
from synmorph.identities.journal import admitted_so_far
from synmorph.io.folder import Folder
from synmorph.recognition.operating_points import read_thresholds
from synmorph.recognition.protocol import distance_matrix
from synmorph.runtime.devices import dedicate_process
from synmorph.toolkit import Toolkit

LAST = 50


def main(out: Path, identities: int = 500) -> None:
    dedicate_process(threads=1)
    toolkit, marks, over = Toolkit(), [], threading.Event()
    generator = toolkit.generator("mobilestylegan")

    def time_renders() -> list[float]:
        return [seconds(lambda: generator.render(np.zeros((1, 512)), [0])) for _ in range(40)]

    def watch() -> None:
        """Whenever the number of identities rises, note it with the worker's seconds so far."""
        while not over.wait(0.1):
            if (admitted := admitted_so_far(Folder(out))) > (marks[-1][0] if marks else 0):
                [worker] = (p for p in psutil.Process().children(True) if p.name().startswith("ray::Worker"))
                marks.append((admitted, sum(worker.cpu_times()[:2])))

    before = time_renders()
    threading.Thread(target=watch, daemon=True).start()
    dataset = synmorph.build(
        out, identities=identities, seed=CONFIG.seed, until="identities", resources=synmorph.Resources(1)
    )
    over.set()
    render = np.median(before + time_renders())
    print(f"A render takes {1000 * render:.0f} ms.")
    admitted, spent = zip(*marks, strict=True)
    for end in (*range(2 * LAST, admitted[-1] - LAST, 2 * LAST), admitted[-1]):
        each = np.diff(np.interp([end - LAST, end], admitted, spent))[0] / LAST
        print(f"Identities {end - LAST} to {end}: {each:.2f} s each, or {each / render:.1f} renders.")
    print(f"Full renders for each identity: {1 + sum(dataset.info.rejections.values()) / identities:.2f}.")

    crops = {name: [] for name in ("sface", "dlib")}
    for image in map(dataset.image, dataset.manifest["path"]):
        face = toolkit.face_locator.find(image)
        for name, found in crops.items():
            found.append(toolkit.recogniser(name).crop(image, face))
    for name, found in crops.items():
        embeddings = (recogniser := toolkit.recogniser(name)).embed(found)
        apart = distance_matrix(embeddings, embeddings, recogniser.metric)[np.triu_indices(identities, 1)]
        matches = (apart < read_thresholds()[name].distance).sum()
        print(f"On {name}, {matches} of {len(apart):,} pairs match: {matches / len(apart):.2%}.")


if __name__ == "__main__":
    typer.run(main)
