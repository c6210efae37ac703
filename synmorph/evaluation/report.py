"""One self-contained HTML page, with each table as CSV and each plot as PDF beside it."""

import base64
import io
import json
import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import jinja2
import pandas as pd
import PIL.Image
from matplotlib.figure import Figure

from synmorph.arrays import Image
from synmorph.evaluation.plots import save_figure
from synmorph.io.files import write_file
from synmorph.io.tables import write_table
from synmorph.version import VERSION

_TEMPLATES = jinja2.Environment(loader=jinja2.PackageLoader("synmorph.evaluation", "."), autoescape=True)
MAX_ROWS = 200  # on the page; the CSV has them all


def percent(share: float, decimals: int = 1) -> str:
    return f"{100 * share:.{decimals}f}%"


class Report:
    """Add blocks in reading order, then call `write`. All text is escaped."""

    def __init__(self, folder: str | Path, title: str) -> None:
        self.folder, self.title = Path(folder), title
        self._blocks: list[dict[str, Any]] = []

    def heading(self, text: str) -> None:
        self._blocks.append({"kind": "heading", "text": text})

    def text(self, text: str, warning: bool = False) -> None:
        self._blocks.append({"kind": "warning" if warning else "text", "text": text})

    def table(
        self, name: str, table: pd.DataFrame, caption: str, formats: Mapping[str, Callable[[Any], str]] | None = None
    ) -> None:
        """`formats` says how the page shows a column. The CSV keeps the numbers as they are."""
        write_table(table, self.folder / (file := f"tables/{_file_name(name)}.csv"))
        shows = [(formats or {}).get(str(column), _plain) for column in table]
        rows = [
            ["\N{EN DASH}" if pd.isna(cell) else show(cell) for show, cell in zip(shows, row, strict=True)]
            for row in table.head(MAX_ROWS).itertuples(index=False)
        ]
        numeric = [pd.api.types.is_numeric_dtype(dtype) for dtype in table.dtypes]
        caption += f" The first {MAX_ROWS} of {len(table):,} rows." if len(table) > MAX_ROWS else ""
        cells = {"header": list(table), "rows": rows, "numeric": numeric}
        self._blocks.append({"kind": "table", "caption": caption, "file": file} | cells)

    def figure(self, name: str, figure: Figure, caption: str) -> None:
        save_figure(figure, self.folder / (file := f"plots/{_file_name(name)}.pdf"))
        figure.savefig(svg := io.BytesIO(), format="svg", metadata={"Date": None})
        source = _data_uri("image/svg+xml", svg.getvalue())
        self._blocks.append({"kind": "figure", "caption": caption, "file": file, "source": source})

    def gallery(self, groups: Sequence[Sequence[tuple[str, Image]]], caption: str) -> None:
        """Groups of captioned thumbnails. A group stays on one line."""
        shown = [[(label, _data_uri("image/jpeg", _jpeg(image))) for label, image in group] for group in groups]
        self._blocks.append({"kind": "gallery", "caption": caption, "groups": shown})

    def write(self, summary: Mapping[str, Any]) -> Path:
        """`report.html`, and `summary` as `report.json`."""
        write_file(self.folder / "report.json", json.dumps(summary, indent=2, allow_nan=False).encode())
        page = _TEMPLATES.get_template("report.html").render(title=self.title, blocks=self._blocks, version=VERSION)
        write_file(self.folder / "report.html", page.encode(errors="replace"))
        return self.folder / "report.html"


def _plain(cell: Any) -> str:
    if isinstance(cell, bool):
        return "yes" if cell else "no"
    return f"{cell:.3f}" if isinstance(cell, float) else f"{cell:,}" if isinstance(cell, int) else str(cell)


def _file_name(name: str) -> str:
    return re.sub(r"[^\w.]+", "-", name).strip("-.")[:120]


def _data_uri(media_type: str, data: bytes) -> str:
    return f"data:{media_type};base64,{base64.b64encode(data).decode()}"


def _jpeg(image: Image) -> bytes:
    PIL.Image.fromarray(image).save(file := io.BytesIO(), "JPEG", quality=88)
    return file.getvalue()
