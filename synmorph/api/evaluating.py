"""Measure a dataset, and fit recognisers' thresholds on one."""

import json
import os
from collections.abc import Sequence
from pathlib import Path, PurePosixPath
from typing import Any

import pandas as pd

from synmorph.actors.features import Features, gather_features
from synmorph.actors.pool import Pool
from synmorph.actors.resources import Resources
from synmorph.datasets.dataset import Dataset, image_types
from synmorph.datasets.info import INFO
from synmorph.datasets.side_tables import LANDMARKS
from synmorph.datasets.trials import ATTEMPTS, differential_trials
from synmorph.errors import SynmorphError
from synmorph.evaluation.attack_section import report_attacks
from synmorph.evaluation.embedded import Embedded
from synmorph.evaluation.features import PORTRAIT, QUALITY, SURFACE
from synmorph.evaluation.quality_section import quality_table, report_quality
from synmorph.evaluation.recognition_section import report_recognition
from synmorph.evaluation.report import Report
from synmorph.evaluation.shortcut_section import report_shortcuts
from synmorph.evaluation.shortcuts import audit
from synmorph.evaluation.vulnerability import vulnerability
from synmorph.faces import locator
from synmorph.io.files import write_file
from synmorph.recognition.catalogue import prepare_recogniser
from synmorph.recognition.operating_points import Threshold, read_thresholds, write_thresholds
from synmorph.runtime.progress import say
from synmorph.toolkit import Toolkit
from synmorph.weights import store

RECOGNISERS, MEASURES = ("sface", "dlib"), ("ser-fiq",)
PAPER_RECOGNISERS = ("deepface:ArcFace", "deepface:Dlib", "deepface:Facenet", "deepface:VGG-Face")
PAPER_MEASURES = ("ser-fiq", "faceqnet")
FMR = 0.001


def evaluate(
    dataset: str | os.PathLike[str],
    out: str | Path | None = None,
    *,
    recognisers: Sequence[str] | None = None,
    quality: Sequence[str] | None = None,
    thresholds: str | Path | None = None,
    reference: str | os.PathLike[str] | None = None,
    split: str | None = None,
    attempts: int = ATTEMPTS,
    sotamd: bool = False,
    show_faces: bool = False,
    resources: Resources | None = None,
) -> dict[str, Any]:
    """Write `report.html` into `out`, by default the dataset's `report` folder, and return its figures.

    `reference` is a dataset to compare quality with. The recognisers and quality measures default to the light ones,
    or to the paper's for a dataset that StyleGAN2 made.
    """
    data, other = Dataset(dataset), Dataset(reference) if reference else None
    paper = "stylegan2" in data.info.models
    recognisers = list(dict.fromkeys(recognisers or (PAPER_RECOGNISERS if paper else RECOGNISERS)))
    measures = list(dict.fromkeys((PAPER_MEASURES if paper else MEASURES) if quality is None else quality))
    manifest, known = data.split(split), read_thresholds(thresholds)
    if attempts < 1:
        raise SynmorphError(f"The number of attempts must be at least 1, not {attempts}.")
    name = PurePosixPath(data.folder.location.partition("?")[0]).name
    folder = (
        Path(out) if out else Path(data.folder.location, "report") if data.folder.is_local else Path(f"{name}-report")
    )
    folder.mkdir(parents=True, exist_ok=True)

    toolkit = _prepare(recognisers, measures)
    with _pool(resources, data, other) as pool:
        found, read = gather_features(
            pool, data.folder, manifest, [*recognisers, *measures, PORTRAIT, SURFACE], toolkit
        )
        theirs = None
        if other:
            features, _ = gather_features(pool, other.folder, other.manifest, [*measures, PORTRAIT], toolkit)
            theirs = quality_table(other.manifest, features, measures)

    report = Report(folder, f"Dataset report: {name}" + (f", {split} split" if split else ""))
    summary: dict[str, Any] = {"report": str(folder / "report.html"), "measured": read, "warnings": []}
    summary |= _report_contents(report, manifest, found)
    seen = {name: Embedded(manifest, found[name], toolkit.recogniser(name).metric) for name in recognisers}
    for name in [name for name in recognisers if name not in known]:
        known[name], _ = seen[name].fit_threshold(FMR, "this dataset")
        summary["warnings"].append(
            f"No threshold is shipped for {name}, so it was set on this dataset's own {known[name].pairs:,} pairs. "
            "For figures to publish, set it on other, real faces with `synmorph calibrate thresholds`."
        )
        report.text(summary["warnings"][-1], warning=True)

    trials = differential_trials(manifest, attempts)
    summary["attack"] = vulnerability(manifest, trials, seen, known)
    report_attacks(report, summary["attack"], data.info, sotamd)
    summary["recognisers"] = report_recognition(report, trials, seen, known)
    sizes = dict(zip(manifest["id"], data.folder.sizes(manifest["path"]), strict=True))
    summary["shortcuts"] = report_shortcuts(report, audit(manifest, found[SURFACE], sizes))
    faces = data if show_faces or data.is_synthetic else None
    summary["quality"] = report_quality(report, quality_table(manifest, found, measures), theirs, measures, faces)
    write_file(folder / "FRS_Info.json", json.dumps({name: [known[name].distance, False] for name in seen}).encode())
    report.write({key: value for key, value in summary.items() if key not in ("report", "measured")})
    return summary


def calibrate_thresholds(
    dataset: str | os.PathLike[str],
    out: str | Path | None = None,
    *,
    recognisers: Sequence[str] | None = None,
    fmr: float = FMR,
    split: str | None = None,
    resources: Resources | None = None,
) -> dict[str, Threshold]:
    """Each recogniser's threshold for the false match rate `fmr`, on the dataset's bona fide images."""
    if not 0 < fmr < 1:
        raise SynmorphError(f"The false match rate is a fraction between 0 and 1, not {fmr}.")
    data, names = Dataset(dataset), list(recognisers or RECOGNISERS)
    rows, toolkit = data.split(split).query("label == 'bonafide'"), _prepare(names, ())
    with _pool(resources, data) as pool:
        found, _ = gather_features(pool, data.folder, rows, names, toolkit)
    if data.is_synthetic:
        say("Warning: these identities were chosen to be unlike, so the thresholds will be looser than on real faces.")
    source, fitted = f"{rows['identity'].nunique():,} people of {', '.join(rows['source'].unique())}", {}
    for name in names:
        fitted[name], warning = Embedded(rows, found[name], toolkit.recogniser(name).metric).fit_threshold(fmr, source)
        if warning:
            say(f"Warning for {name}: {warning}")
    if out:
        write_thresholds(fitted, out)
    return fitted


def _prepare(recognisers: Sequence[str], measures: Sequence[str]) -> Toolkit:
    """Fetch every model once, before any worker starts."""
    store.require([*locator.MODELS, *(model for name in measures for model in QUALITY[name].models)])
    for name in recognisers:
        prepare_recogniser(name)
    return Toolkit()


def _pool(resources: Resources | None, *datasets: Dataset | None) -> Pool:
    return Pool(resources, [(data.folder, INFO, data.folder.read(INFO)) for data in datasets if data])


def _report_contents(report: Report, manifest: pd.DataFrame, found: Features) -> dict[str, Any]:
    types, failed = image_types(manifest), ~manifest["id"].isin(found[LANDMARKS].keys())
    counts = pd.crosstab(types, manifest["split"]).assign(**{"failures to acquire": failed.groupby(types).sum()})
    identities = manifest["identity"].nunique()
    report.text(
        f"{len(manifest):,} images of {identities:,} identities, from {', '.join(manifest['source'].unique())}."
    )
    report.heading("Contents")
    report.table("contents", counts.reset_index(), "Images by type and split.")
    if failed.any():
        caption = "These images show no single, upright face, or cannot be read. Each comparison with one is no match."
        report.table("failures", manifest.loc[failed, manifest.columns.intersection(["id", "original"])], caption)
    return {"images": len(manifest), "identities": identities, "failures": manifest["id"][failed].tolist()}
