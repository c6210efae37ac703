"""Measure a dataset, and fit recognisers' thresholds on one."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from synmorph.actors.pool import Pool
from synmorph.actors.resources import Resources
from synmorph.datasets.dataset import Dataset
from synmorph.datasets.features import embedding, gather_features
from synmorph.datasets.info import INFO
from synmorph.datasets.trials import ATTEMPTS
from synmorph.errors import SynmorphError
from synmorph.evaluation import wording
from synmorph.evaluation.dataset_report import FMR, Evaluation, dataset_name
from synmorph.evaluation.embedded import Embedded
from synmorph.evaluation.features import QUALITY
from synmorph.evaluation.report import FRS_INFO, PAGE, report_folder
from synmorph.faces import locator
from synmorph.io.outputs import check_output
from synmorph.recognition.catalogue import prepare_recogniser
from synmorph.recognition.operating_points import Threshold, read_thresholds, write_thresholds
from synmorph.runtime.progress import say
from synmorph.toolkit import Toolkit
from synmorph.weights import store

RECOGNISERS, MEASURES = ("sface", "dlib"), ("ser-fiq",)
PAPER_RECOGNISERS = ("deepface:ArcFace", "deepface:Dlib", "deepface:Facenet", "deepface:VGG-Face")
PAPER_MEASURES = ("ser-fiq", "faceqnet")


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
    columns: Sequence[str] | None = None,
    resources: Resources | None = None,
) -> dict[str, Any]:
    """Write `report.html` into `out`, by default the dataset's `report` folder, and return its figures.

    `reference` is a dataset to compare quality with. The recognisers and quality measures default to the light ones,
    or to the paper's for a dataset that StyleGAN2 made. Real people's images have pseudonyms in the report, and
    `columns` names the manifest's columns that it may show as they are.
    """
    data, other = Dataset(dataset), Dataset(reference) if reference else None
    paper = "stylegan2" in data.info.models
    evaluation = Evaluation(
        data,
        split,
        other,
        list(dict.fromkeys(recognisers or (PAPER_RECOGNISERS if paper else RECOGNISERS))),
        list(dict.fromkeys((PAPER_MEASURES if paper else MEASURES) if quality is None else quality)),
        read_thresholds(thresholds),
        attempts,
        sotamd,
        show_faces,
        columns or (),
    )
    default = Path(data.folder.location, "report") if data.folder.is_local else f"{dataset_name(data)}-report"
    folder = report_folder(out or default, [thresholds])
    folder.check([FRS_INFO])
    folder.path.mkdir(parents=True, exist_ok=True)
    _fetch_models(evaluation.recognisers, evaluation.quality)
    with Pool.reading_from([one.folder for one in (data, other) if one], INFO, resources) as pool:
        measured = evaluation.measure(pool)
    return {"report": str(folder.path / PAGE), "measured": measured} | evaluation.write(folder)


def calibrate_thresholds(
    dataset: str | os.PathLike[str],
    out: str | Path | None = None,
    *,
    recognisers: Sequence[str] | None = None,
    fmr: float = FMR,
    split: str | None = None,
    resources: Resources | None = None,
) -> dict[str, Threshold]:
    """Fit each recogniser's threshold for the false match rate `fmr`, on the dataset's bona fide images."""
    if not 0 < fmr < 1:
        raise SynmorphError(f"The false match rate is a fraction between 0 and 1, not {fmr}.")
    data, names = Dataset(dataset), list(recognisers or RECOGNISERS)
    if out:
        check_output(out, names)  # a recogniser may be an ONNX file
    rows, toolkit = data.split(split).query("label == 'bonafide'"), Toolkit()
    _fetch_models(names, ())
    with Pool.reading_from([data.folder], INFO, resources) as pool:
        found, _ = gather_features(pool, data.folder, rows, [*map(embedding, names)], toolkit)
    if data.is_synthetic:
        say("Warning: these identities were chosen to be unlike, so the thresholds will be looser than on real faces.")
    source, fitted = f"{wording.people(rows['identity'].nunique())} of {dataset_name(data)}", {}
    for name in names:
        fitted[name], warning = Embedded(rows, found[name], toolkit.recogniser(name).metric).fit_threshold(fmr, source)
        if warning:
            say(f"Warning for {name}: {warning}")
    if out:
        write_thresholds(fitted, out)
    return fitted


def _fetch_models(recognisers: Sequence[str], measures: Sequence[str]) -> None:
    """Fetch every model once, before any worker starts."""
    store.require([*locator.MODELS, *(model for name in measures for model in QUALITY[name].models)])
    for name in recognisers:
        prepare_recogniser(name)
