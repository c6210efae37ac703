"""A detector's error rates on real people, by morphing tool and by size of photo.

python -m benchmarks.real_morphs REAL [--model MODEL]... [--peers DIR] [--choosing]

REAL is an imported dataset that has been morphed. Its test split is reported, with two more tools that nothing was
trained or chosen on. With --choosing, the other splits are shown instead, and those tools are left out.
"""

import functools
import io
import os
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import cv2
import numpy as np
import pandas as pd
import PIL.Image
import typer

from synmorph.arrays import Image
from synmorph.cli.output import print_table
from synmorph.datasets.dataset import Dataset
from synmorph.datasets.trials import differential_trials, single_image_trials
from synmorph.detectors.model import SHIPPED, load_model
from synmorph.evaluation.error_rates import error_rates
from synmorph.faces.acquisition import acquire
from synmorph.io.tables import write_table
from synmorph.morphing.catalogue import METHODS
from synmorph.runtime.devices import dedicate_process
from synmorph.toolkit import Toolkit
from synmorph.weights import store

CHIP_BYTES = 20_000


def at_each_size(image: Image) -> Iterator[tuple[str, Image | bytes]]:
    """Yield the image at each size, with the size's name. Both classes go through this alike."""

    def jpeg(picture: PIL.Image.Image, quality: int) -> bytes:
        picture.save(file := io.BytesIO(), "JPEG", quality=quality, optimize=True)
        return file.getvalue()

    yield "full", image
    picture = PIL.Image.fromarray(image)
    yield "600 x 800", jpeg(picture.resize((600, 800), PIL.Image.Resampling.LANCZOS), 85)
    chip = picture.resize((413, 551), PIL.Image.Resampling.LANCZOS).crop((0, 10, 413, 541))
    yield "chip", next(data for quality in range(90, 0, -5) if len(data := jpeg(chip, quality)) <= CHIP_BYTES)


def face_morpher(checkout: Path, a: Image, b: Image) -> dict[str, Image]:
    """Morph with alyssaq/face_morpher's own landmarks, warp and blends, in the photos' frame."""
    os.environ["DLIB_DATA_DIR"] = str(store.root())
    sys.path.insert(0, str(checkout / "facemorpher"))
    import blender
    import locator
    import warper

    shapes = [locator.face_points(image[..., ::-1].copy()) for image in (a, b)]
    mean, size = locator.weighted_average_points(*shapes), a.shape[:2]
    face = blender.weighted_average(*(warper.warp_image(x, p, mean, size) for x, p in zip((a, b), shapes, strict=True)))
    mask = blender.mask_from_points(size, mean)
    plain = blender.overlay_image(face, mask, blender.weighted_average(a, b))
    # As a forger would finish it: cloned into one parent's photo, and sharpened to hide the blend.
    left, top, width, height = cv2.boundingRect(mask)
    sharp = cv2.addWeighted(plain, 1.5, cv2.GaussianBlur(plain, None, 1.5), -0.5, 0)
    inner = cv2.erode(mask, np.ones((9, 9)))
    retouched = cv2.seamlessClone(sharp, a, inner, (left + width // 2, top + height // 2), cv2.NORMAL_CLONE)
    return {"facemorpher": plain, "retouched": retouched}


def documents(dataset: Dataset, rows: pd.DataFrame, peer: Path | None) -> Iterator[tuple[str, str | None, Image]]:
    """Yield each image with its id. A held-out tool's morph has the tool's name, and the id of that pair's `ubo`."""
    paths = dataset.manifest.set_index("id")["path"]
    for row in rows.itertuples():
        yield row.id, None, dataset.image(row.path)
        if peer and row.method == "ubo":
            parents = dataset.image(paths[row.parent_a]), dataset.image(paths[row.parent_b])
            yield from ((row.id, tool, image) for tool, image in face_morpher(peer, *parents).items())


def main(
    real: str,
    model: Annotated[list[str] | None, typer.Option(help="By default the shipped ones.")] = None,
    peers: Annotated[Path | None, typer.Option(help="A folder that holds face_morpher.")] = None,
    choosing: bool = False,
    all_photos: Annotated[bool, typer.Option(help="Count the smiling probes as bona fides too.")] = False,
    out: Annotated[
        Path | None, typer.Option(help="A CSV file for the landmark morphs' scores. Chips are left out.")
    ] = None,
) -> None:
    dedicate_process(threads=1)
    dataset, toolkit, scored = Dataset(real), Toolkit(), []
    models = [load_model(location, toolkit) for location in model or SHIPPED.values()]
    manifest = dataset.manifest[(dataset.manifest["split"] == "test") != choosing]
    trials = {False: single_image_trials(manifest, all_photos), True: differential_trials(manifest)}
    paths = manifest.set_index("id")["path"]
    probe = functools.cache(lambda key: acquire(toolkit.face_locator, dataset.image(paths[key]), key))
    peer = peers / "face_morpher" if peers and not choosing else None
    for key, tool, image in documents(dataset, manifest[manifest["id"].isin(trials[False]["image_id"])], peer):
        for size, photo in at_each_size(image):
            if out and size == "chip":
                continue
            document = acquire(toolkit.face_locator, photo, key)
            for one in models:
                rows = trials[one.differential].query("image_id == @key")
                prepared = [one.prepare(document, probe(at) if one.differential else None) for at in rows["probe_id"]]
                scored.append(
                    rows.assign(model=one.name, size=size, type=tool or rows["type"], score=one.score(prepared))
                )

    if out:
        generative = [name for name in METHODS if METHODS.target(name).needs_latents]
        write_table((rows := pd.concat(scored))[~rows["type"].isin(generative)], out)
    table, thresholds = [], {one.name: one.threshold for one in models}
    for (name, size), rows in pd.concat(scored).drop(columns="group").groupby(["model", "size"], sort=False):
        for kind, part in error_rates(rows, threshold=thresholds[name], allow_reversed=True)["types"].items():
            (low, high), given = part["intervals"]["eer"], part["at_threshold"]["given"]
            rates = f"{part['eer']:.1%} ({low:.1%} to {high:.1%})", f"{given['bpcer']:.1%}", f"{given['macer']:.1%}"
            table.append((name, size, kind, part["counts"]["bonafide"], part["counts"]["morph"], *rates))
    print_table(["model", "size", "type", "bona fide", "morphs", "EER", "BPCER", "MACER"], sorted(table))


if __name__ == "__main__":
    typer.run(main)
