"""A dataset's README and its contact sheet."""

import io
from collections.abc import Mapping, Sequence

import numpy as np
import PIL.Image
from PIL import ImageDraw, ImageOps

from synmorph.arrays import Image
from synmorph.datasets.contents import CARD
from synmorph.datasets.dataset import Dataset, image_types
from synmorph.datasets.manifest import is_among
from synmorph.errors import FailureToAcquire
from synmorph.io import markdown
from synmorph.weights import store

CONTACT_SHEET = "contact-sheet.jpg"
COLUMNS, TILE = 8, 192
PEOPLE_CONSIDERED = 400  # for the contact sheet, which then costs the same in a dataset of any size

_SYNTHETIC = """\
Every face was generated, and none is meant to be a real person's. Each image says so in its metadata (IPTC digital
source type). Age and gender come from model-labelled directions in the generator's latent space.

![Samples of each type](contact-sheet.jpg)"""
_IMPORTED = """\
These images were imported, and may show real people. Their source's licence and their subjects' consent still apply,
to the morphs too. For that reason there is no contact sheet."""


def write_card(dataset: Dataset) -> None:
    counts = dataset.counts()
    counts["all"] = counts.sum(axis=1)
    records = store.records()
    models = [
        (name, records[name].licence if name in records else "", sha) for name, sha in dataset.info.models.items()
    ]
    sections = [
        "# Face-morphing dataset",
        f"{len(dataset):,} images of {len(dataset.identities()):,} identities, made with synmorph "
        f"{dataset.info.versions['synmorph']} for building and testing morphing attack detectors. `manifest.parquet` "
        "has a row for each image, and `dataset.json` has the settings.",
        _SYNTHETIC if dataset.is_synthetic else _IMPORTED,
        "## Images",
        markdown.table(["type", *counts.columns], counts.itertuples()),
    ]
    if dataset.info.rejections:
        sections += ["## Rejected", markdown.table(["reason", "count"], dataset.info.rejections.items())]
    if models:
        sections += ["## Models and licences", markdown.table(["model", "licence", "SHA-256"], models)]
    if any("non-commercial" in licence for _, licence, _ in models):
        sections.append("A non-commercial model made these images, so treat the dataset as non-commercial too.")
    if dataset.is_synthetic and (samples := _samples(dataset)):
        dataset.folder.write(CONTACT_SHEET, contact_sheet(samples))
    dataset.folder.write(CARD, "\n\n".join(sections).encode() + b"\n")


def contact_sheet(tiles: Sequence[tuple[str, Image] | None], columns: int = COLUMNS) -> bytes:
    """Return a JPEG of captioned images, row after row. None leaves a gap."""
    sheet = PIL.Image.new("RGB", (columns * TILE, -(-len(tiles) // columns) * TILE), "white")
    for place, tile in enumerate(tiles):
        if tile:
            picture = ImageOps.fit(PIL.Image.fromarray(tile[1]), (TILE, TILE))
            ImageDraw.Draw(picture).text((4, 2), tile[0], font_size=15, stroke_width=2, stroke_fill="black")
            sheet.paste(picture, (place % columns * TILE, place // columns * TILE))
    sheet.save(jpeg := io.BytesIO(), "JPEG", quality=90)
    return jpeg.getvalue()


def thumbnail(image: Image) -> Image:
    return np.asarray(ImageOps.fit(PIL.Image.fromarray(image), (TILE, TILE)))


def _samples(dataset: Dataset) -> list[tuple[str, Image] | None]:
    """Choose a row for each type and a column for each of a few people, those with the most types first."""
    everyone = dataset.identities()
    some = is_among("identity", everyone[:: len(everyone) // PEOPLE_CONSIDERED + 1])
    manifest = dataset.stored.select(some, ["identity", "gender", "method", "kind", "path"]).to_pandas()
    manifest = manifest.assign(type=image_types(manifest)).drop_duplicates(["type", "identity"])
    people = manifest["identity"].value_counts(sort=False).sort_values(ascending=False, kind="stable").index
    genders = manifest.drop_duplicates("identity").set_index("identity")["gender"][people]
    people = genders.groupby(genders).head(COLUMNS // 2).index
    paths: Mapping[tuple[str, str], str] = manifest.set_index(["type", "identity"])["path"].to_dict()
    return [
        _tile(dataset, kind, paths[kind, person]) if (kind, person) in paths else None
        for kind in manifest["type"].unique()
        for person in [*people, *[""] * (COLUMNS - len(people))]
    ]


def _tile(dataset: Dataset, caption: str, path: str) -> tuple[str, Image] | None:
    try:
        return caption, thumbnail(dataset.image(path))
    except FailureToAcquire:  # `verify` names a damaged image, and it must not stop a removal
        return None
