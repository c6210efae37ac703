"""Describe an export, and nothing of its dataset that the export does not hold."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
import yaml

from synmorph.datasets.dataset import Dataset, image_types
from synmorph.datasets.exporting.formats import Format, ImageFolder
from synmorph.datasets.exporting.images import Encoding
from synmorph.datasets.manifest import SPLITS
from synmorph.io import markdown
from synmorph.version import VERSION
from synmorph.weights.records import RECORDS

CARD, CITATIONS = "README.md", "CITATION.bib"
REFERENCES = Path(__file__).with_name("references.bib")
UNFINISHED_CARD = """\
# Unfinished export

This export is partial: images are missing, so do not use it. Run the same `synmorph export` command again to finish it.
"""

_HUB_SPLITS = {"train": "train", "dev": "validation", "test": "test"}
_HUB_SIZES = ("n<1K", "1K<n<10K", "10K<n<100K", "100K<n<1M", "1M<n<10M", "10M<n<100M")


@dataclass(frozen=True)
class Description:
    dataset: Dataset
    rows: pd.DataFrame
    layout: Format
    encoding: Encoding
    query: str | None
    true_columns: Sequence[str]
    """For real people, the columns that the user asked to have with their true values."""

    @property
    def title(self) -> str:
        return "Synthetic face-morphing dataset" if self.dataset.is_synthetic else "Face-morphing dataset"

    @property
    def splits(self) -> list[str]:
        return [split for split in SPLITS if (self.rows["split"] == split).any()]

    @property
    def summary(self) -> str:
        people = pd.concat([self.rows["identity"], self.rows["identity_b"]]).nunique()
        return (
            f"{len(self.rows):,} images{f' of {people:,} identities' if people else ''}, exported by synmorph "
            f"{VERSION} for building and testing morphing attack detectors."
        )

    @property
    def models(self) -> dict[str, str]:
        """The licence of each model that was used to make the dataset. A user's own model is named by no path."""
        return {name: RECORDS[name].licence for name in self.dataset.info.models if name in RECORDS}

    @property
    def terms(self) -> tuple[str, str]:
        """A short name for the terms of use, and the terms."""
        commercial = not any("non-commercial" in licence for licence in self.models.values())
        models = "A non-commercial model made these images, so treat them as non-commercial too."
        if self.dataset.is_synthetic:
            return ("model-terms", "The models' licences apply.") if commercial else ("non-commercial", models)
        source = "The licence of the images' source and their subjects' consent still apply, to the morphs too."
        return "source-terms", source if commercial else f"{source} {models}"

    def bibtex(self) -> str:
        """The entries for the two papers, and for the models that were used."""
        wanted = {"synmorph", *self.models, *(name.partition("-")[0] for name in self.models)}
        entries = re.findall(r"^% For: (.*)\n(@(?:.+\n)+)", REFERENCES.read_text(encoding="utf-8"), re.MULTILINE)
        return "\n".join(entry for names, entry in entries if wanted & set(names.split()))

    def card(self, columns: Sequence[str]) -> str:
        """A README in the form of the Hugging Face Hub: a YAML header, and then Markdown."""
        counts = pd.crosstab(image_types(self.rows), self.rows["split"])[self.splits]
        counts["all"] = counts.sum(axis=1)
        sections = [
            f"---\n{yaml.safe_dump(self._header(), sort_keys=False)}---",
            f"# {self.title}",
            self.summary,
            self._origin(),
            "## Images",
            markdown.table(["type", *counts.columns], counts.itertuples()),
            self._treatment(),
            "## Files",
            self.layout.describe(self.splits[0]),
            f"The columns are {markdown.escaped(', '.join(columns))}. A morph's `identity` and `identity_b` are its "
            "two people. Its `parent_a` and `parent_b` are ids of images, which need not be in this export. "
            "`croissant.json` describes the files for tools that read Croissant.",
            "## Terms",
            self.terms[1],
            *([markdown.table(["model", "licence"], self.models.items())] if self.models else []),
            "## Citation",
            f"`{CITATIONS}` has the papers that synmorph implements, and those of the models that were used.",
        ]
        return "\n\n".join(sections) + "\n"

    def _header(self) -> dict[str, object]:
        header: dict[str, object] = {
            "pretty_name": self.title,
            "license": "other",
            "license_name": self.terms[0],
            "task_categories": ["image-classification"],
            "tags": ["morphing-attack-detection", "biometrics", *["synthetic"] * self.dataset.is_synthetic],
            "size_categories": [_HUB_SIZES[max(len(str(len(self.rows))) - 3, 0)]],
        }
        if isinstance(self.layout, ImageFolder):
            files = [{"split": _HUB_SPLITS[split], "path": f"{split}/**"} for split in self.splits]
            header["configs"] = [{"config_name": "default", "data_files": files}]
        return header

    def _origin(self) -> str:
        if self.dataset.is_synthetic:
            chosen = f" The rows are those where {markdown.escaped(self.query)}." if self.query else ""
            return (
                "Every face was generated, and none is meant to be a real person's. Each image says so in its metadata "
                f"(IPTC digital source type). Gender and other details of a person are model-labelled.{chosen}"
            )
        # A query is not quoted here, since it may hold a name.
        but = f", except that {markdown.escaped(', '.join(self.true_columns))} have their true values"
        return (
            "These images were imported, and may show real people. People, images and sources carry pseudonyms, and "
            f"people's details are left out{but if self.true_columns else ''}. The faces can still be recognised."
        )

    def _treatment(self) -> str:
        jpeg, size = self.encoding.jpeg, self.encoding.size
        if not jpeg and not size:
            return "The images are the dataset's PNG files, unchanged."
        steps = [f"scaled and cropped about its centre to {size[0]} x {size[1]}"] if size else []
        steps.append(f"saved as JPEG at quality {jpeg}" if jpeg else "saved as PNG")
        warning = " Morphs are smoother and compress better, so do not give a detector a file's length." * bool(jpeg)
        return f"Every image, of either class, was {' and '.join(steps)}.{warning}"
