"""Get detectors' inputs for tables of trials: from a dataset's caches where they are, and from workers where not."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from synmorph.arrays import Floats
from synmorph.datasets.features import embedding, gather_features
from synmorph.datasets.integrity import require_intact
from synmorph.datasets.side_tables import LANDMARKS
from synmorph.detectors.detector import Detector, Inputs
from synmorph.detectors.methods.distance import Distance
from synmorph.detectors.training import jobs
from synmorph.detectors.training.inputs import CACHE, Located, Mapped, Paired, Place, read_places
from synmorph.detectors.training.trials import images_of
from synmorph.errors import SynmorphError
from synmorph.io.folder import Folder
from synmorph.runtime.executor import Executor
from synmorph.runtime.progress import progress

TRIALS_IN_A_PART = 128


class InputStore:
    """Call `gather` for all the trials that will be needed, and then `take` for each table of them.

    The inputs are cached in their dataset, or in `fallback` if the dataset cannot be written to.
    """

    def __init__(self, executor: Executor, fallback: Folder) -> None:
        self.executor, self.fallback = executor, fallback
        self._places: dict[str, dict[str, Place]] = defaultdict(dict)  # by cache name and trial key
        self._embeddings: dict[str, dict[str, Floats]] = defaultdict(dict)  # by cache name and image hash

    def gather(self, wanted: Sequence[tuple[Detector, pd.DataFrame]]) -> None:
        """Compute the inputs that are not cached. Detectors with the same cache share the work.

        An image that is missing or has changed raises `DamagedDataset`, even if its inputs are cached.
        """
        for name, detector in {detector.cache_name: detector for detector, _ in wanted}.items():
            every = pd.concat([trials for other, trials in wanted if other.cache_name == name])
            for location, trials in every.drop_duplicates("key").groupby("dataset", sort=False):
                (self._embed if _from_side_tables(detector) else self._encode)(detector, Folder(location), trials)

    def take(self, detector: Detector, trials: pd.DataFrame) -> tuple[Inputs, NDArray[np.bool_]]:
        """Return the inputs of the trials whose faces were acquired, and a mask that says which trials those are."""
        if not _from_side_tables(detector):
            places = [self._places[detector.cache_name].get(key) for key in trials["key"]]
            usable = [place if place and place.row >= 0 else None for place in places]
            return Mapped(list(filter(None, usable))), np.array([bool(place) for place in usable], bool)
        known, hashes = self._embeddings[detector.cache_name], trials[["image_sha256", "probe_sha256"]]
        acquired = hashes.isin(list(known)).all(axis=1).to_numpy()
        codes, images = pd.factorize(hashes[acquired].to_numpy().ravel())
        return Paired(np.array([known[image] for image in images]), codes.reshape(-1, 2)), acquired

    def locate(self, folder: Folder, trials: pd.DataFrame) -> dict[str, Located]:
        """Return the trials' images and probes by id, leaving out those that have no usable face."""
        images = images_of(trials)
        landmarks = gather_features(self.executor, folder, images, [])[0][LANDMARKS]
        return {
            key: Located(path, sha256, landmarks[key])
            for key, path, sha256 in images.itertuples(index=False)
            if key in landmarks
        }

    def _embed(self, detector: Detector, folder: Folder, trials: pd.DataFrame) -> None:
        images, recogniser = images_of(trials), detector.settings.recogniser
        hashes = dict(zip(images["id"], images["sha256"], strict=True))
        found = gather_features(self.executor, folder, images, [embedding(recogniser)], detector.toolkit)[0][recogniser]
        self._embeddings[detector.cache_name] |= {hashes[key]: vector for key, vector in found.items()}

    def _encode(self, detector: Detector, folder: Folder, trials: pd.DataFrame) -> None:
        places = self._places[detector.cache_name]
        places |= read_places(self.fallback, detector.cache_name) | read_places(folder, detector.cache_name)
        cached = trials["key"].isin(list(places))
        require_intact(self.executor, folder, images_of(trials[cached]))
        if (lacking := trials[~cached]).empty:
            return
        located, cache = self.locate(folder, lacking), self._writable(folder)
        ids = lacking[["key", "image_id", "probe_id"] if detector.differential else ["key", "image_id"]].to_numpy()
        todo = [(key, [located[one] for one in pair]) for key, *pair in ids if all(one in located for one in pair)]
        parts = [dict(todo[start : start + TRIALS_IN_A_PART]) for start in range(0, len(todo), TRIALS_IN_A_PART)]
        tasks = [(jobs.DetectorSpec.of(detector), folder, cache, part) for part in parts]
        with progress("Preparing trials", len(todo)) as advance:
            for place, _ in self.executor.map(jobs.encode, tasks, detector.resources.encode):
                advance(len(parts[place]))
        places |= read_places(cache, detector.cache_name)

    def _writable(self, folder: Folder) -> Folder:
        try:
            folder.write(f"{CACHE}/README.txt", b"Inputs for training detectors. This folder may be deleted.\n")
        except SynmorphError:
            return self.fallback
        return folder


def _from_side_tables(detector: Detector) -> bool:
    return isinstance(detector, Distance) and detector.compares_originals
