"""Score photos with a trained detector."""

import functools
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from synmorph.actors.launcher import cluster_address
from synmorph.actors.resources import Resources
from synmorph.detectors.model import Location, PortableModel, portable_model
from synmorph.detectors.scoring import listing
from synmorph.detectors.scoring.journal import Journal, Result
from synmorph.detectors.scoring.processes import LocalProcesses, useful_workers
from synmorph.detectors.scoring.runs import Pictures, Run
from synmorph.detectors.scoring.scorer import NamedPhoto, Trial, models_to_score
from synmorph.errors import SynmorphError
from synmorph.faces.photo import Photo
from synmorph.io.output_folder import OutputFolder
from synmorph.io.outputs import check_output
from synmorph.runtime.executor import Executor
from synmorph.weights import store

if TYPE_CHECKING:
    import pandas as pd

DEFAULT_MODELS = {False: "shipped:single", True: "shipped:differential"}
"""The keys say whether there is a probe."""


def score(
    images: Photo | Sequence[Photo],
    probe: Photo | None = None,
    *,
    model: Location | None = None,
    out: str | Path | None = None,
    threshold: float | None = None,
    explain: str | Path | None = None,
    device: str | None = None,
    workers: int | None = None,
    address: str | None = None,
) -> list[Result]:
    """Score photos, and return a result for each page of each, in the order given. A folder stands for its files.

    A result has the `path`, and either an `error` or the `score`, `is_morph`, `verdict`, `reason`, `threshold` and
    `model`. A differential model compares every image with the one `probe`. With no `model`, a shipped one answers.

    The CSV file `out` lists the results, riskiest first, and makes an interrupted run resume. The folder `explain`
    gets a picture of the evidence for each photo. The work runs on this machine's cores, or on the Ray cluster at
    `address`.
    """
    job = _Job(out, threshold, explain, device, Resources(workers, address))
    detector = portable_model(model or DEFAULT_MODELS[probe is not None])
    if detector.info.differential and probe is None:
        raise SynmorphError(
            f"{detector.info.name} is a differential detector. Give it a live photo of the person with --probe."
        )
    if probe is not None and not detector.info.differential:
        raise SynmorphError(f"{detector.info.name} is a single-image detector, so it takes no probe.")
    given: Sequence[Any] = images if isinstance(images, list | tuple) else [images]
    listed = listing.list_photos(given, Path(explain) if explain else None)
    live = None if probe is None else listing.name_photo(probe, "The probe")
    results = job.run(detector, [(one, live) for one in listed], one_probe=True)
    results = [one.place | result for one, result in zip(listed, results, strict=True)]
    if out is not None:
        from synmorph.detectors.scoring.result_tables import riskiest_first  # pandas is slow to import

        job.write(riskiest_first(results))
    return results


def score_trials(
    trials: str | Path,
    out: str | Path | None = None,
    *,
    model: Location | None = None,
    threshold: float | None = None,
    explain: str | Path | None = None,
    device: str | None = None,
    workers: int | None = None,
    address: str | None = None,
) -> "pd.DataFrame":
    """Return the rows of a table of trials with their results added, and write them to `out` if it is given.

    Only the column `image` is required, and `probe` for a differential model. Paths are relative to the table, or
    else to the working folder. With no `model`, the shipped differential one answers if the table names probes, and
    otherwise the single-image one. The other arguments are those of `score`.
    """
    from synmorph.detectors.scoring.result_tables import beside
    from synmorph.io.tables import read_table

    job = _Job(out, threshold, explain, device, Resources(workers, address))
    detector = None if model is None else portable_model(model)
    table = read_table(trials, ["image", "probe"] if detector and detector.info.differential else ["image"])
    paths = table.filter(["image", "probe"]).map(lambda cell: listing.locate(cell, Path(trials)))
    detector = detector or portable_model(DEFAULT_MODELS["probe" in table and bool((table["probe"] != "").any())])
    # One object for each file, so that a batch reads the file once.
    pages, named = functools.cache(listing.list_pages), functools.cache(listing.name_photo)
    lines, pairs = [], []
    for line, row in zip(table.index, paths.to_dict("records"), strict=True):
        for page in pages(row["image"], "The image"):
            lines.append(line)
            pairs.append((page, named(row["probe"], "The probe") if detector.info.differential else None))
    results = job.run(detector, pairs, [trials, *paths.get("probe", ())])
    numbered = [
        {"page": one.page} | result if one.page else result for (one, _), result in zip(pairs, results, strict=True)
    ]
    scored = beside(table.loc[lines], numbered)
    job.write(scored)
    return scored


@dataclass(frozen=True)
class _Job:
    """What scoring photos and scoring a table have in common."""

    out: str | Path | None
    threshold: float | None
    explain: str | Path | None
    device: str | None
    resources: Resources

    def __post_init__(self) -> None:
        if self.threshold is not None and not 0 <= self.threshold <= 1:
            raise SynmorphError(f"Scores lie from 0 to 1, so the threshold must too. It is {self.threshold:g}.")

    @property
    def journal(self) -> Journal | None:
        """A pipe or a device has none, since there is no folder to keep it in."""
        if self.out is None or (Path(self.out).exists() and not Path(self.out).is_file()):
            return None
        return Journal(Path(self.out).resolve())

    def run(
        self,
        detector: PortableModel,
        pairs: Sequence[tuple[listing.Listed, NamedPhoto | None]],
        other_inputs: Iterable[str | Path] = (),
        one_probe: bool = False,
    ) -> list[Result]:
        trials = [Trial(image.named, probe, self.threshold, bool(self.explain)) for image, probe in pairs]
        photos = {listing.local_file(one) for trial in trials for one in (trial.image, trial.probe) if one}
        inputs = [*filter(None, photos), *other_inputs]
        if (source := Path(detector.source)).suffix.lower() == ".onnx":
            inputs += [source, source.with_suffix(".json")]
        if self.out is not None:
            check_output(self.out, inputs)
        pictures = None
        if self.explain:
            # Only a file that is named like a picture can be replaced by one.
            at_risk = [one for one in inputs if str(one).endswith(listing.EVIDENCE_SUFFIX)]
            pictures = Pictures(OutputFolder(self.explain, at_risk), listing.picture_names([one for one, _ in pairs]))
            pictures.folder.check(pictures.names)
        store.require(models_to_score(detector.info))
        return Run(detector, trials, self.journal, pictures, one_probe).results(self._executor)

    def write(self, table: "pd.DataFrame") -> None:
        from synmorph.io.tables import write_table

        if self.out is not None:
            write_table(table, self.out)
        if self.journal:
            self.journal.delete()

    def _executor(self, trials: int) -> AbstractContextManager[Executor | LocalProcesses]:
        if self.resources.address and cluster_address(self.resources.address):
            from synmorph.actors.pool import Pool

            return Pool(self.resources)
        return nullcontext(LocalProcesses(self.resources.workers or useful_workers(trials, self.device), self.device))
