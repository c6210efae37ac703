"""Take a detector's scores for a test set from a file that was made elsewhere."""

import hashlib
from dataclasses import dataclass
from typing import Self

import pandas as pd

from synmorph.arrays import Floats
from synmorph.datasets.dataset import Dataset
from synmorph.datasets.pseudonyms import Pseudonyms
from synmorph.errors import SynmorphError
from synmorph.evaluation.error_rates import check_direction
from synmorph.evaluation.scored_trials import ScoredTrials, text
from synmorph.experiments.config import ScoreFiles
from synmorph.io import tables

DEFAULT_THRESHOLD = 0.5


@dataclass(frozen=True, eq=False)
class FileScores:
    """The scores of a test set's trials, in their order."""

    scores: Floats
    threshold: float | None

    @property
    def name(self) -> str:
        return f"scores-{hashlib.sha256(self.scores.tobytes()).hexdigest()[:16]}"


@dataclass(frozen=True)
class ScoreFile:
    table: pd.DataFrame
    settings: ScoreFiles

    @classmethod
    def read(cls, path: str, settings: ScoreFiles) -> Self:
        table = tables.read_table(path, ["score"], aliases={"path": "image", "file": "image"})
        if "image" not in table and "image_id" not in table:
            raise SynmorphError(
                f"{path} has no column 'image', so its scores cannot be matched to trials. "
                "Add your scores to the table that `synmorph trials` writes."
            )
        return cls(table, settings)

    @property
    def is_differential(self) -> bool:
        return any((text(self.table, column) != "").any() for column in ("probe", "probe_id"))

    def scores_of(self, trials: pd.DataFrame, dataset: Dataset, test: str) -> FileScores:
        """Find each trial's row. The file may hold other rows too, but it may lack none."""
        table, path = self.table, self.table.attrs["path"]
        known = _image_names(dataset)
        roles = ["image", "probe"] if self.is_differential else ["image"]
        keys = [f"{role}_id" for role in roles]
        scores = tables.numbers(table, "score") * (-1 if self.settings.negate else 1)
        rows = pd.DataFrame({f"{role}_id": _ids(table, role, known) for role in roles}).assign(score=scores)
        rows = rows.dropna(subset=keys).drop_duplicates()
        tables.refuse(table, "score", rows.duplicated(keys), "differs from an earlier score for the same trial.")
        found = trials[keys].astype(str).merge(rows.assign(line=rows.index), how="left", on=keys)
        if (lacking := found["line"].isna().to_numpy()).any():
            raise SynmorphError(
                f"{path} has no row for {lacking.sum():,} of the {len(trials):,} trials of the test set {test}, "
                f"such as {' with '.join(trials[roles][lacking].iloc[0])}. `synmorph trials` lists them. "
                "For a failure to acquire, leave the score empty."
            )
        used = table.loc[found["line"].astype(int)]
        if "label" in table:
            stated = text(used, "label").str.lower().str.replace(r"[\s_-]", "", regex=True).map(tables.LABELS)
            tables.refuse(
                table, "label", stated.notna() & (stated != trials["label"].to_numpy()), "is not the dataset's."
            )
        scored = pd.DataFrame({"label": trials["label"].to_numpy(), "score": found["score"]})
        remedy = "Give the detector `negate: true`, or `allow_reversed: true` to measure them as they are."
        what = f"scores in {path}"
        check_direction(ScoredTrials.of(scored, what).curve, what, self.settings.allow_reversed, remedy)
        return FileScores(found["score"].to_numpy(float), self._threshold(used, scores))

    def _threshold(self, used: pd.DataFrame, scores: pd.Series) -> float | None:
        """Return the config's threshold, or else the file's one, or else the usual one for scores from 0 to 1."""
        if self.settings.threshold is not None:
            return self.settings.threshold
        if "threshold" in used and len(stated := tables.numbers(self.table, "threshold").dropna().unique()) == 1:
            return float(-stated[0] if self.settings.negate else stated[0])
        if not scores.dropna().abs().between(0, 1).all() or scores.min() < 0 < scores.max():
            return None
        return DEFAULT_THRESHOLD if scores.min() >= 0 else -DEFAULT_THRESHOLD if self.settings.negate else None


def _image_names(dataset: Dataset) -> dict[str, str]:
    """Map each unambiguous name of an image to its id: the id, the pseudonym, and the end of its path."""
    ids, paths = dataset.manifest["id"], dataset.manifest["path"]
    known: dict[str, str] = {}
    for names in (_path_end(paths, 1), _path_end(paths, 2), ids.map(Pseudonyms(dataset.manifest).images), ids):
        unique = ~names.duplicated(keep=False)
        known |= dict(zip(names[unique], ids[unique], strict=True))
    return known


def _ids(table: pd.DataFrame, role: str, known: dict[str, str]) -> pd.Series:
    names = text(table, f"{role}_id" if f"{role}_id" in table else role)
    first, second, third = (one.map(known).astype("str") for one in (names, _path_end(names, 2), _path_end(names, 1)))
    return first.fillna(second).fillna(third)


def _path_end(paths: pd.Series, parts: int) -> pd.Series:
    return paths.str.replace("\\", "/").str.split("/").str[-parts:].str.join("/")
