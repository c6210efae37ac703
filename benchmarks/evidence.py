"""Fit the model behind `score --explain`, and measure whether it points at the one region that was morphed.

python -m benchmarks.evidence fit ../shared/data
python -m benchmarks.evidence measure ../shared/data

The weights are fitted on generated faces. Honest real photos give only each region's mean and spread. The people who
were used for that, or to choose the method, are left out of `measure` unless it is given --choosing.
"""

import itertools
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

import cv2
import numpy as np
import typer
from sklearn.linear_model import LogisticRegression

from synmorph.arrays import Image
from synmorph.cli.output import print_table
from synmorph.detectors.scoring.evidence import LIMIT, MARKED, WEIGHTS, blending, region_features
from synmorph.faces import processing
from synmorph.faces.acquisition import acquire
from synmorph.faces.face import Face, FaceImage
from synmorph.faces.regions import REGIONS, region_mask
from synmorph.morphing.methods.opencv import dissolve
from synmorph.morphing.methods.ubo import splice
from synmorph.morphing.warp import Overlay, blend
from synmorph.runtime.devices import dedicate_process
from synmorph.toolkit import Models, Toolkit

CHOOSING = 25  # people of FRLL, the first by name
PENALTY = 0.003
SHARES = (0.05, 0.15, 0.25, 0.5, 0.9)  # of the regions that are morphed in a training image
HANDLING = {"JPEG 90": (1, 90), "two thirds the size, JPEG 85": (2 / 3, 85)}

app, toolkit = typer.Typer(), Toolkit()


def whole_morph(host: FaceImage, guest: FaceImage, tool: int, texture: float = 0.5) -> Image:
    """Morph by one of three tools in turn: a dissolve that keeps the host's shape, `ubo`, and `opencv`."""
    overlay = Overlay(host, guest, 0.5 if tool % 3 else 0)
    return splice(overlay, texture) if tool % 3 == 1 else dissolve(overlay, texture, keep_backdrop=True)


def partly_morphed(host: FaceImage, morph: Image, regions: Sequence[str]) -> Image:
    return blend(host.image, morph, region_mask(host.face, list(regions), morph.shape))


@app.command()
def fit(data: Path, people: int = 240, morphs: int = 600) -> None:
    """Write the package's weights."""
    dedicate_process(threads=1)
    rng = np.random.default_rng(0)
    features, labels = map(np.array, zip(*_examples(list(_generated(people, rng)), morphs, rng), strict=True))
    mirror = [list(REGIONS).index(_mirrored(region)) for region in REGIONS]
    features = np.concatenate([features, features[:, mirror]]).reshape(2 * len(features), -1)
    labels, spread = np.concatenate([labels, labels[:, mirror]]), features.std(0)
    model, standard = LogisticRegression(C=1 / (PENALTY * len(features)), max_iter=500), features - features.mean(0)
    columns = [list(REGIONS).index(region) for region in MARKED]
    normal = np.array([model.fit(standard / spread, labels[:, column]).coef_[0] / spread for column in columns])

    files = [*_portraits(data, choosing=True), *_portraits(data, choosing=True), *_officials(data, choosing=True)]
    photos = (acquire(toolkit.face_locator, file, str(file)).image for file in files)
    handled = map(_handled, photos, itertools.cycle(HANDLING))
    honest = np.array([region_features(photo).ravel() for photo in handled]) @ normal.T
    np.savez(WEIGHTS, normal=normal / honest.std(0)[:, None], intercept=-honest.mean(0) / honest.std(0))


@app.command()
def measure(data: Path, choosing: bool = False) -> None:
    """Morph each region of each person in turn, and count where the marks fall."""
    dedicate_process(threads=1)
    studios = {"FRLL": _portraits(data, choosing)}
    studios |= {} if choosing else {"Ontario": sorted(data.glob("ontario/*/neutral.jpg"))}
    rows = []
    for (studio, files), handling in itertools.product(studios.items(), HANDLING):
        people, count = [acquire(toolkit.face_locator, file, str(file)) for file in files], Counter[str]()
        for number, host in enumerate(people):
            morphs = [whole_morph(host, people[(number + 7) % len(people)], tool) for tool in range(3)]
            count["honest"] += max(blending(_handled(host.image, handling)).values()) >= LIMIT
            count["whole"] += max(blending(_handled(morphs[1], handling)).values()) >= LIMIT
            for tool, region in enumerate(MARKED, number):
                strengths = blending(_handled(partly_morphed(host, morphs[tool % 3], [region]), handling))
                right, marked = max(MARKED, key=strengths.__getitem__) == region, max(strengths.values()) >= LIMIT
                count.update(right=right, marked=marked, both=right and marked)
        trials = len(people) * len(MARKED)
        shares = [("right", trials), ("marked", trials), ("both", count["marked"])]
        shares += [("whole", len(people)), ("honest", len(people))]
        rows.append([studio, handling, *(f"{count[name]} of {total}" for name, total in shares)])
    officials = _officials(data, choosing)
    marked = sum(max(blending(acquire(toolkit.face_locator, file, "")).values()) >= LIMIT for file in officials)
    rows.append(["Official", "as they are", "", "", "", "", f"{marked} of {len(officials)}"])
    header = ["strongest is right", "has a mark", "strongest mark is right", "whole morphs marked", "honest marked"]
    print_table(["people", "handling", *header], rows)


def _portraits(data: Path, choosing: bool) -> list[Path]:
    files = sorted(data.glob("frll/*/neutral.jpg"))
    return files[:CHOOSING] if choosing else files[CHOOSING:]


def _officials(data: Path, choosing: bool) -> list[Path]:
    """These people are never morphed."""
    return sorted(data.glob("official/*/portrait.jpg"))[not choosing :: 2]


def _handled(image: Image, handling: str) -> FaceImage:
    scale, quality = HANDLING[handling]
    resized = cv2.resize(image[..., ::-1], None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    file = cv2.imencode(".jpg", resized, [cv2.IMWRITE_JPEG_QUALITY, quality])[1].tobytes()
    return acquire(toolkit.face_locator, file, "The photo")


def _mirrored(region: str) -> str:
    return " ".join({"left": "right", "right": "left"}.get(word, word) for word in region.split())


def _generated(count: int, rng: np.random.Generator) -> Iterator[FaceImage]:
    generator, directions = toolkit.generator(Models().generator), toolkit.directions(Models())
    for seed, latent in enumerate(directions.truncate(generator.sample(rng, count), 0.8)):
        [image] = generator.render(directions.edit(latent, {"yaw": 0, "pitch": 0})[None], [seed])
        yield acquire(toolkit.face_locator, cv2.resize(image, (768, 768), interpolation=cv2.INTER_AREA), "A face")


def _examples(people: Sequence[FaceImage], morphs: int, rng: np.random.Generator) -> Iterator[tuple[np.ndarray, ...]]:
    """Yield the features of partly morphed faces, each with a flag for every region that says if it was morphed."""
    for number in range(morphs):
        camera = int(rng.integers(1 << 62))
        pair = (people[number % len(people)], people[rng.integers(len(people))])
        host, guest = (_photographed(person, np.random.default_rng(camera), rng) for person in pair)
        morph = whole_morph(host, guest, int(rng.integers(3)), rng.uniform(0.4, 0.55))
        for share in SHARES:
            morphed = (rng.random(len(REGIONS)) < share) & ~np.isin(list(REGIONS), ["neck", "hair"])
            photo = FaceImage(partly_morphed(host, morph, list(itertools.compress(REGIONS, morphed))), host.face)
            photo = _resized(photo, rng.uniform(0.6, 1)) if rng.random() < 0.3 else photo
            image = photo.image
            for change, chance in ((processing.sharpen, 0.15), (processing.tone, 0.3), (processing.jpeg, 0.4)):
                image = change(image, rng) if rng.random() < chance else image
            found = photo.face.landmarks + rng.normal(0, 0.01 * photo.face.inter_eye_distance, (68, 2))
            yield region_features(FaceImage(image, Face(found))), morphed


def _photographed(person: FaceImage, camera: np.random.Generator, rng: np.random.Generator) -> FaceImage:
    """Give a generated face a camera's size, noise and sharpening. `camera` draws what both parents share."""
    photo = _resized(person, camera.uniform(0.6, 1))
    image = processing.grain(photo.image, rng, camera.uniform(0.1, 3))
    for change, chance in ((processing.sharpen, 0.5), (processing.jpeg, 0.3)):
        image = change(image, camera) if camera.random() < chance else image
    return FaceImage(image, photo.face)


def _resized(photo: FaceImage, scale: float) -> FaceImage:
    image = cv2.resize(photo.image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    return FaceImage(image, Face(photo.face.landmarks * scale))


if __name__ == "__main__":
    app()
