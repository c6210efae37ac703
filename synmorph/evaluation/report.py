"""One self-contained HTML page. Beside it lie each table as CSV and LaTeX, and each plot as PDF with its data."""

import base64
import io
import itertools
import json
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import jinja2
import pandas as pd
import PIL.Image

from synmorph.arrays import Image
from synmorph.evaluation.glossary import TERMS, terms_in
from synmorph.evaluation.plots import Palette, Plot, render
from synmorph.evaluation.report_tables import Cell, Column, Record, latex
from synmorph.io.output_folder import OutputFolder
from synmorph.io.tables import csv_bytes
from synmorph.version import VERSION

PAGE, SUMMARY, FRS_INFO = "report.html", "report.json", "FRS_Info.json"
MAX_ROWS = 200  # on the page and in LaTeX; the CSV has them all
PHONE_CHARACTERS = 36  # a wider table is shown as cards on a phone
_TEMPLATES = jinja2.Environment(loader=jinja2.PackageLoader("synmorph.evaluation", "."), autoescape=True)


def report_folder(
    path: str | os.PathLike[str], inputs: Iterable[str | os.PathLike[str] | None] = (), adopted: Iterable[str] = ()
) -> OutputFolder:
    """Open a report's folder before the work begins, and refuse one in which the page would replace a user's file."""
    folder = OutputFolder(path, inputs, itertools.chain(adopted, _unrecorded_report(Path(path))))
    folder.check([PAGE, SUMMARY])
    return folder


class Report:
    """Add blocks in reading order, then call `write`. Nothing is written before that, and all text is escaped."""

    def __init__(self, title: str) -> None:
        self.title, self.palette = title, Palette()
        self.files: dict[str, bytes] = {}
        self._blocks: list[dict[str, Any]] = []

    def answer(self, paragraphs: Sequence[str]) -> None:
        """Put the report's conclusions above everything else."""
        self._blocks.insert(0, {"kind": "answer", "paragraphs": paragraphs, "words": " ".join(paragraphs)})

    def heading(self, text: str) -> None:
        self._blocks.append({"kind": "heading", "text": text})

    def text(self, text: str, warning: bool = False) -> None:
        self._blocks.append({"kind": "warning" if warning else "text", "text": text, "words": text})

    def table(self, name: str, rows: pd.DataFrame | Sequence[Record], columns: Sequence[Column], caption: str) -> None:
        """Show those of the `columns` that have any value. The CSV holds every column of the rows, as plain numbers."""
        table, stem = pd.DataFrame(rows), self._free_stem("tables", name)
        columns = [column for column in columns if column.key in table and table[column.key].notna().any()]
        cells = [[column.cell(record) for column in columns] for record in table.head(MAX_ROWS).to_dict("records")]
        numeric = [table[column.key].infer_objects().dtype.kind in "iuf" for column in columns]
        header = [column.header for column in columns]
        caption += f" These are the first {MAX_ROWS} of {len(table):,} rows." if len(table) > MAX_ROWS else ""
        self.files[f"{stem}.csv"] = csv_bytes(table)
        self.files[f"{stem}.tex"] = latex(Path(stem).name, header, cells, numeric, caption).encode(errors="replace")
        words = " ".join([caption, *header, *(cell.text for row in cells for cell in row)])
        block = {"header": header, "rows": cells, "numeric": numeric, "caption": caption, "stem": stem, "words": words}
        self._blocks.append({"kind": "table", "wide": _characters(header, cells, numeric) > PHONE_CHARACTERS} | block)

    def plots(self, plots: Mapping[str, Plot], caption: str) -> None:
        """Show plots side by side under one caption, each by the name of its files."""
        shown = []
        for name, plot in plots.items():
            stem = self._free_stem("plots", name)
            self.files |= {f"{stem}.pdf": render(plot.figure, "pdf"), f"{stem}.csv": csv_bytes(plot.data)}
            source = _data_uri("image/svg+xml", render(plot.figure, "svg"))
            shown.append({"stem": stem, "source": source, "title": plot.title})
        if shown:
            self._blocks.append({"kind": "plots", "plots": shown, "caption": caption, "words": caption})

    def gallery(self, groups: Sequence[Sequence[tuple[str, Image]]], caption: str) -> None:
        """Show groups of labelled thumbnails. A group stays on one line."""
        shown = [[(label, _data_uri("image/jpeg", _jpeg(image))) for label, image in group] for group in groups]
        self._blocks.append({"kind": "gallery", "caption": caption, "groups": shown, "words": caption})

    def write(self, folder: OutputFolder, summary: Mapping[str, Any]) -> None:
        """Write the page, the `summary` and the other files, and delete those of an earlier report."""
        explained: set[str] = set()
        for block in self._blocks:
            block["terms"] = {term: TERMS[term] for term in terms_in(block.get("words", "")) if term not in explained}
            explained |= block["terms"].keys()
        page = _TEMPLATES.get_template(PAGE).render(title=self.title, blocks=self._blocks, version=VERSION)
        document = json.dumps(summary, indent=2, allow_nan=False)
        folder.write(self.files | {SUMMARY: document.encode(), PAGE: page.encode(errors="replace")})

    def _free_stem(self, folder: str, name: str) -> str:
        """Make a file name of any text. It differs from the earlier ones even on a disk that ignores case."""
        stem = f"{folder}/" + re.sub(r"[^A-Za-z0-9_.+]+", "-", name).strip("-.")[:120]
        taken = {file.lower() for file in self.files}
        candidates = itertools.chain([stem], (f"{stem}-{number}" for number in itertools.count(2)))
        return next(one for one in candidates if f"{one}.csv".lower() not in taken)


def _characters(header: Sequence[str], rows: Sequence[Sequence[Cell]], numeric: Sequence[bool]) -> int:
    """Return a table's width in characters if every header and every text is wrapped as tightly as it can be."""
    width = 0
    for place, name in enumerate(header):
        lines = [line for row in rows for line in row[place]]
        unbroken = lines if numeric[place] else [word for line in lines for word in line.split()]
        width += 2 + max(map(len, [*name.split(), *unbroken]), default=0)
    return width


def _unrecorded_report(folder: Path) -> Iterable[str]:
    """Yield the files of a report that was written before folders kept a record. Its page links to most of them."""
    with suppress(OSError, ValueError, LookupError, TypeError):
        page = (folder / PAGE).read_text(errors="replace")
        if "<footer>Made with synmorph " in page:
            yield from (PAGE, SUMMARY, "tables/quality-by-image.csv")
            yield from re.findall(r'href="((?:tables|plots)/[^"/]+)"', page)
            recognisers = json.loads((folder / SUMMARY).read_bytes())["recognisers"]
            thresholds = {name: [found["threshold"]["distance"], False] for name, found in recognisers.items()}
            if json.loads((folder / FRS_INFO).read_bytes()) == thresholds:
                yield FRS_INFO


def _data_uri(media_type: str, data: bytes) -> str:
    return f"data:{media_type};base64,{base64.b64encode(data).decode()}"


def _jpeg(image: Image) -> bytes:
    PIL.Image.fromarray(image).save(file := io.BytesIO(), "JPEG", quality=88)
    return file.getvalue()
