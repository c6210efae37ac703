"""Measure a dataset, and assemble its report."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Any

import pandas as pd

from synmorph.datasets.dataset import Dataset, image_types
from synmorph.datasets.features import Features, embedding, gather_features
from synmorph.datasets.manifest import SPLITS
from synmorph.datasets.pseudonyms import Pseudonyms, require_columns
from synmorph.datasets.side_tables import LANDMARKS
from synmorph.datasets.trials import differential_trials
from synmorph.errors import SynmorphError
from synmorph.evaluation import wording
from synmorph.evaluation.attack_comparison import attack_answer, compare_attacks, recognisers_in_loss
from synmorph.evaluation.attack_section import report_attacks
from synmorph.evaluation.embedded import Embedded
from synmorph.evaluation.features import PORTRAIT, SURFACE, measure
from synmorph.evaluation.fitness import VERDICTS, fitness
from synmorph.evaluation.quality_section import quality_table, report_quality
from synmorph.evaluation.recognition_section import report_recognition
from synmorph.evaluation.report import FRS_INFO, Report
from synmorph.evaluation.report_tables import Column
from synmorph.evaluation.shortcut_section import report_shortcuts
from synmorph.evaluation.shortcuts import audit
from synmorph.evaluation.vulnerability import vulnerability
from synmorph.io.folder import Folder
from synmorph.io.output_folder import OutputFolder
from synmorph.io.tables import csv_bytes
from synmorph.recognition.operating_points import Threshold
from synmorph.runtime.executor import Executor
from synmorph.toolkit import Toolkit

FMR = 0.001


def dataset_name(dataset: Dataset | str) -> str:
    """Return the name of a dataset's folder, without the path that leads to it."""
    folder = Folder(dataset) if isinstance(dataset, str) else dataset.folder
    return PurePosixPath(folder.location.partition("?")[0]).name


@dataclass
class Evaluation:
    """One run of `evaluate`. Call `measure` while there are workers, and then `write`."""

    dataset: Dataset
    split: str | None
    reference: Dataset | None
    recognisers: Sequence[str]
    quality: Sequence[str]
    thresholds: Mapping[str, Threshold]
    attempts: int
    sotamd: bool
    show_faces: bool
    columns: Sequence[str]
    """The manifest's columns whose true values the report may show for real people."""

    def __post_init__(self) -> None:
        if self.attempts < 1:
            raise SynmorphError(f"The number of attempts must be at least 1, not {self.attempts}.")
        self.rows = self.dataset.split(self.split)
        require_columns(self.rows, self.columns)

    def measure(self, executor: Executor) -> int:
        """Gather every image's features, and return how many images were not cached."""
        toolkit, quality = Toolkit(), [*map(measure, self.quality), measure(PORTRAIT)]
        wanted = [*map(embedding, self.recognisers), *quality, measure(SURFACE)]
        self._found, measured = gather_features(executor, self.dataset.folder, self.rows, wanted, toolkit)
        self._embedded = {
            name: Embedded(self.rows, self._found[name], toolkit.recogniser(name).metric) for name in self.recognisers
        }
        self._reference_quality = None
        if self.reference:
            found, _ = gather_features(executor, self.reference.folder, self.reference.manifest, quality, toolkit)
            self._reference_quality = quality_table(self.reference.manifest, found, self.quality)
        return measured

    def write(self, folder: OutputFolder) -> dict[str, Any]:
        """Write the report, and return what its `report.json` holds."""
        rows, found, shareable = self.rows, self._found, self._shareable()
        report = Report(
            f"Dataset report: {dataset_name(self.dataset)}" + (f", {self.split} split" if self.split else "")
        )
        thresholds, warnings = self._complete_thresholds()
        for warning in warnings:
            report.text(warning, warning=True)
        summary: dict[str, Any] = {"warnings": warnings} | self._report_contents(report, found, shareable)

        trials = differential_trials(rows, self.attempts)
        summary["attack"] = self._attack(trials, thresholds)
        report_attacks(report, summary["attack"], self.sotamd)
        summary["recognisers"] = report_recognition(report, trials, self._embedded, thresholds)
        sizes = dict(zip(rows["id"], self.dataset.folder.sizes(rows["path"]), strict=True))
        summary["shortcuts"] = audit(rows, found[SURFACE], sizes)
        report_shortcuts(report, summary["shortcuts"])
        quality = quality_table(rows, found, self.quality)
        faces = self.dataset if self.show_faces or self.dataset.is_synthetic else None
        summary["quality"] = report_quality(report, quality, self._reference_quality, self.quality, faces)
        if self.reference:
            report.text(f"The reference is the dataset {dataset_name(self.reference)}.")
        measures = quality.drop(columns=quality.columns.intersection([*shareable, "path"]))
        report.files["tables/quality-by-image.csv"] = csv_bytes(shareable.join(measures, how="inner"))
        report.files[FRS_INFO] = json.dumps(
            {name: [thresholds[name].distance, False] for name in self.recognisers}
        ).encode()

        summary["fitness"] = fit = fitness(self.dataset.manifest, summary)
        scope = [f"Only the {self.split} split's images were measured."] if self.split else []
        answer = [attack_answer(summary["attack"]), " ".join([VERDICTS[fit["verdict"]], *fit["reasons"], *scope])]
        report.answer(answer)
        report.write(folder, summary := {"answer": answer} | summary)
        return summary

    def _shareable(self) -> pd.DataFrame:
        """Return the columns by which the report may name each image. Real people's images get pseudonyms."""
        if self.dataset.is_synthetic:
            return self.rows[list(dict.fromkeys(["id", "path", *self.columns]))]
        shared = Pseudonyms(self.dataset.manifest).for_sharing(self.rows, self.columns)
        return shared[list(dict.fromkeys(["id", "sha256", *self.columns]))]

    def _complete_thresholds(self) -> tuple[dict[str, Threshold], list[str]]:
        thresholds, warnings = dict(self.thresholds), []
        for name in [name for name in self.recognisers if name not in thresholds]:
            thresholds[name], _ = self._embedded[name].fit_threshold(FMR, "this dataset")
            warnings.append(
                f"No threshold is shipped for {name}, so it was set on this dataset's own {thresholds[name].pairs:,} "
                "pairs. For figures to publish, set it on other, real faces with `synmorph calibrate thresholds`."
            )
        return thresholds, warnings

    def _attack(self, trials: pd.DataFrame, thresholds: Mapping[str, Threshold]) -> dict[str, Any] | None:
        if (found := vulnerability(self.rows, trials, self._embedded, thresholds)) is None:
            return None
        methods = found.summary["types"]
        for method, own in methods.items():
            own["in_loss"] = recognisers_in_loss(self.dataset.info, method, self.recognisers)
            for name, rates in own["recognisers"].items():
                rates["in_loss"] = name in (own["in_loss"] or ())
        in_loss = {method: own["in_loss"] or () for method, own in methods.items()}
        return found.summary | {"comparison": compare_attacks(found, in_loss)}

    def _report_contents(self, report: Report, found: Features, shareable: pd.DataFrame) -> dict[str, Any]:
        rows = self.rows
        types, failed = image_types(rows), ~rows["id"].isin(found[LANDMARKS].keys())
        counts = pd.crosstab(types, rows["split"].fillna("no split"))
        splits = sorted(counts, key=[*SPLITS, *counts].index)
        counts = counts[splits].assign(label=rows["label"].groupby(types).first(), failures=failed.groupby(types).sum())
        people = pd.concat([rows["identity"], rows["identity_b"]]).nunique()
        origin = f"generated by {', '.join(rows['source'].unique())}" if self.dataset.is_synthetic else "imported"
        usable = "" if failed.any() else " Every image shows a usable face."
        report.heading("Contents")
        report.text(f"{wording.counted(len(rows), 'image')} of {wording.people(people)}, {origin}.{usable}")
        columns = [
            Column("type", "Type"),
            Column("label", "Class", {"bonafide": "bona fide", "morph": "morph"}.__getitem__),
        ]
        columns += [
            *(Column(split, split.capitalize()) for split in splits),
        ]
        columns += [Column("failures", "Failures to acquire")] * bool(failed.any())
        report.table("contents", counts.reset_index().sort_values("label"), columns, "Images by type and split.")
        if failed.any():
            caption = "These images show no single, upright face."
            if not self.dataset.is_synthetic and not self.columns:
                caption += " They have pseudonyms here: --columns original adds their files' names."
            report.table("failures", shareable[failed], [Column(name, name) for name in shareable], caption)
        return {"images": len(rows), "identities": people, "failures": shareable["id"][failed].tolist()}
