"""Score photos with a trained detector."""

import functools
import itertools
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from synmorph.detectors.model import SHIPPED, Location, Model, load_model, read_model_info
from synmorph.errors import FailureToAcquire, SynmorphError
from synmorph.faces.acquisition import acquire
from synmorph.faces.face import FaceImage
from synmorph.faces.photo import Photo, photos_in
from synmorph.io.folder import Folder
from synmorph.runtime.devices import choose_device
from synmorph.runtime.progress import progress
from synmorph.toolkit import shared_toolkit
from synmorph.weights import store

if TYPE_CHECKING:
    import pandas as pd

BATCH = 16
RECENT = 32  # photos kept in memory, since a list of trials names each several times

Result = dict[str, Any]


def score(
    images: Photo | Sequence[Photo],
    probe: Photo | None = None,
    *,
    model: Location | None = None,
    device: str | None = None,
) -> list[Result]:
    """For each image its `path`, and either `score` and `is_morph` or an `error`. A folder stands for its photos.

    A differential model compares every image with the one `probe`. With no `model`, a shipped one answers.
    """
    given: Sequence[Any] = images if isinstance(images, list | tuple) else [images]
    photos = [photo for one in given for photo in _expand(one)]
    model = model or SHIPPED[probe is not None]
    info = read_model_info(model)
    if info.differential and probe is None:
        raise SynmorphError(f"{info.name} is a differential detector. Give it a live photo of the person with --probe.")
    if probe is not None and not info.differential:
        raise SynmorphError(f"{info.name} is a single-image detector, so it takes no probe.")
    loaded = _load(model, device)
    live = None if probe is None else _acquire(loaded, probe, "The probe")
    results = _score_all(loaded, [(photo, live) for photo in photos])
    return [{"path": _path(photo), **result} for photo, result in zip(photos, results, strict=True)]


def score_trials(
    trials: str | Path, out: str | Path | None = None, *, model: Location | None = None, device: str | None = None
) -> "pd.DataFrame":
    """The CSV file's rows with `score`, `is_morph` and `error` added. They are also written to `out`, if it is given.

    Only `image` is required, and `probe` for a differential model. Paths are relative to the file, or else to here.
    With no `model`, the shipped differential one answers if the file names probes, and else the single-image one.
    """
    import pandas as pd

    from synmorph.io import tables

    differential = model is not None and read_model_info(model).differential
    table = tables.read_table(trials, ["image", "probe"] if differential else ["image"])
    if model is None:
        differential = "probe" in table and bool((table["probe"] != "").any())
    columns = ["image", "probe"] if differential else ["image"]
    if out is not None and (Path(out).is_dir() or Path(out).resolve() == Path(trials).resolve()):
        raise SynmorphError(f"{out} is a folder, or the list of trials itself. Choose another file for the scores.")
    paths = table[columns].map(lambda cell: _locate(cell, Path(trials).parent))
    pairs = list(zip(paths["image"], paths["probe"] if differential else itertools.repeat(None), strict=False))
    results = pd.DataFrame(_score_all(_load(model or SHIPPED[differential], device), pairs), table.index)
    scored = table.assign(**results.reindex(columns=["score", "is_morph", "error"]).astype({"is_morph": "boolean"}))
    if out is not None:
        tables.write_table(scored, out)
    return scored


def _load(model: Location, device: str | None) -> Model:
    store.require(read_model_info(model).models)
    return load_model(model, shared_toolkit(choose_device(device)))


def _score_all(model: Model, trials: Sequence[tuple[Photo, Photo | FaceImage | None]]) -> list[Result]:
    from_file = functools.lru_cache(RECENT)(functools.partial(_acquire, model))

    def get(photo: Photo | FaceImage, role: str) -> FaceImage:
        if isinstance(photo, FaceImage):
            return photo
        return from_file(photo, role) if isinstance(photo, str) else _acquire(model, photo, role)

    results: list[Result] = [{} for _ in trials]
    with progress("Scoring", len(trials)) as advance:
        for start in range(0, len(trials), BATCH):
            prepared, batch = {}, trials[start : start + BATCH]
            for place, (image, probe) in enumerate(batch, start):
                try:
                    live = None if probe is None else get(probe, "The probe")
                    prepared[place] = model.prepare(get(image, "The image"), live)
                except FailureToAcquire as failure:
                    results[place] = {"error": str(failure)}
            for place, value in zip(prepared, model.score(list(prepared.values())).tolist(), strict=True):
                results[place] = {"score": value, "is_morph": value >= model.threshold}
            advance(len(batch))
    return results


def _acquire(model: Model, photo: Photo, role: str) -> FaceImage:
    name = _path(photo)
    if name == "":
        raise FailureToAcquire(f"{role} is not named.")
    if name and "://" in name:
        try:
            path, mark, options = name.partition("?")
            address, _, file = path.rpartition("/")
            photo = Folder(address + mark + options).read(file)
        except (OSError, SynmorphError) as error:
            raise FailureToAcquire(f"{name}: {error}") from error
    return acquire(model.detector.toolkit.face_locator, photo, name or role)


def _expand(photo: Photo) -> Iterator[Photo]:
    name = _path(photo)
    yield from photos_in(Path(name)) if name and Path(name).is_dir() else [photo]


def _path(photo: Photo) -> str | None:
    return os.fspath(photo) if isinstance(photo, str | os.PathLike) else None


def _locate(cell: str, base: Path) -> str:
    beside = str(base / cell)
    return beside if cell and os.path.exists(beside) else cell  # noqa: PTH110 (Path's raises on a name too long)
