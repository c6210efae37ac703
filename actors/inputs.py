"""Get detectors' inputs for tables of trials: from a dataset's caches where they are, and from workers where not."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from synmorph.actors.features import gather_features
from synmorph.actors.pool import Pool
from synmorph.arrays import Floats
from synmorph.datasets.side_tables import LANDMARKS
from synmorph.detectors.detector import Detector, Inputs
from synmorph.detectors.methods.distance import Distance
from synmorph.detectors.training import jobs
from synmorph.detectors.training.inputs import CACHE, Located, Mapped, Paired, Place, read_places
from synmorph.errors import SynmorphError
from synmorph.io.folder import Folder
from synmorph.runtime.progress import progress, say

PART = 128  # trials


class InputStore:
    """`fallback` takes the cache of a dataset that cannot be written to."""

    def __init__(self, pool: Pool, fallback: Folder) -> None:
        self.pool, self.fallback = pool, fallback
        self._places: dict[str, dict[str, Place]] = defaultdict(dict)  # by encoding and trial key
        self._embeddings: dict[str, dict[str, Floats]] = defaultdict(dict)  # by encoding and image hash

    def gather(self, wanted: Sequence[tuple[Detector, pd.DataFrame]]) -> None:
        """Ask for everything at once: detectors with one encoding share their work."""
        for encoding, detector in {detector.encoding: detector for detector, _ in wanted}.items():
            every = pd.concat([trials for other, trials in wanted if other.encoding == encoding])
            for location, trials in every.drop_duplicates("key").groupby("dataset", sort=False):
                (self._embed if _from_side_tables(detector) else self._encode)(detector, Folder(location), trials)

    def take(self, detector: Detector, trials: pd.DataFrame) -> tuple[Inputs, NDArray[np.bool_]]:
        """Of gathered trials, the inputs of those that were acquired, and which those are."""
        if not _from_side_tables(detector):
            places = [self._places[detector.encoding].get(key) for key in trials["key"]]
            usable = [place if place and place.row >= 0 else None for place in places]
            return Mapped(list(filter(None, usable))), np.array([bool(place) for place in usable], bool)
        known, hashes = self._embeddings[detector.encoding], trials[["image_sha256", "probe_sha256"]]
        acquired = hashes.isin(list(known)).all(axis=1).to_numpy()
        codes, images = pd.factorize(hashes[acquired].to_numpy().ravel())
        return Paired(np.array([known[image] for image in images]), codes.reshape(-1, 2)), acquired

    def locate(self, folder: Folder, trials: pd.DataFrame) -> dict[str, Located]:
        """The trials' images and probes by id, without those that have no usable face."""
        images = _images(trials)
        landmarks = gather_features(self.pool, folder, images, [])[0][LANDMARKS]
        paths = dict(zip(images["id"], images["path"], strict=True))
        return {key: Located(paths[key], points) for key, points in landmarks.items()}

    def _embed(self, detector: Detector, folder: Folder, trials: pd.DataFrame) -> None:
        images, recogniser = _images(trials), detector.settings.recogniser
        hashes = dict(zip(images["id"], images["sha256"], strict=True))
        found = gather_features(self.pool, folder, images, [recogniser], detector.toolkit)[0][recogniser]
        self._embeddings[detector.encoding] |= {hashes[key]: vector for key, vector in found.items()}

    def _encode(self, detector: Detector, folder: Folder, trials: pd.DataFrame) -> None:
        places = self._places[detector.encoding]
        places |= read_places(self.fallback, detector.encoding) | read_places(folder, detector.encoding)
        if (lacking := trials[~trials["key"].isin(list(places))]).empty:
            return
        located, cache = self.locate(folder, lacking), self._writable(folder)
        ids = lacking[["key", "image_id", "probe_id"] if detector.differential else ["key", "image_id"]].to_numpy()
        todo = [(key, [located[one] for one in pair]) for key, *pair in ids if all(one in located for one in pair)]
        parts = [dict(todo[start : start + PART]) for start in range(0, len(todo), PART)]
        spec = jobs.DetectorSpec.of(detector)
        with progress("De-morphing" if detector.differential else "Cropping", len(todo)) as advance:
            for place, _ in self.pool.map(jobs.encode, [(spec, folder, cache, part) for part in parts]):
                advance(len(parts[place]))
        places |= read_places(cache, detector.encoding)
        if unread := [" or ".join(one.path for one in pair) for key, pair in todo if key not in places]:
            say(f"Trials with a missing or damaged file count as failures: {len(unread):,}, such as {unread[0]}.")

    def _writable(self, folder: Folder) -> Folder:
        try:
            folder.write(f"{CACHE}/README.txt", b"Inputs for training detectors. This folder may be deleted.\n")
        except SynmorphError:
            return self.fallback
        return folder


def _from_side_tables(detector: Detector) -> bool:
    return isinstance(detector, Distance) and detector.compares_originals


def _images(trials: pd.DataFrame) -> pd.DataFrame:
    columns = ["id", "path", "sha256"]
    both = [trials[[f"{role}_id", role, f"{role}_sha256"]].set_axis(columns, axis=1) for role in ("image", "probe")]
    return pd.concat(both).dropna().drop_duplicates("id")
