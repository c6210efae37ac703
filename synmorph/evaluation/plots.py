"""Plots as wide as a paper's column or a phone's screen, each with its data. Users' names are never read as TeX."""

import io
import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backend_bases import FigureCanvasBase
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator
from numpy.typing import ArrayLike
from scipy.special import ndtr, ndtri

from synmorph.errors import SynmorphError
from synmorph.evaluation.det import DetCurve
from synmorph.io.files import write_file

WIDTH = 3.6  # inches
FONT = 9  # points
_LINE = 0.18  # inches for a line of text
_CHARACTERS = 46  # in a line

# Okabe and Ito's colours, which colour-blind readers can tell apart; the dashes serve print in grey.
_COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
_DASHES = ("-", "--", "-.", ":")
_PERCENTS = (0.1, 1, 5, 10, 20, 40, 60, 80, 95)
_EDGE = 1e-9  # rates of 0 and 1 lie at infinity on a probit axis


@dataclass(frozen=True)
class Plot:
    figure: Figure
    data: pd.DataFrame
    title: str


class Palette:
    """Gives each name a colour and a dash when it is first drawn, and the same ones ever after."""

    def __init__(self) -> None:
        self._places: dict[str, int] = {}
        self._variants: dict[str, int] = {}

    def variant(self, name: str, variant: str | None) -> dict[str, Any]:
        """Return the name's colour, with a dash that stands for the variant if there is one."""
        place = None if variant is None else self._variants.setdefault(variant, len(self._variants))
        return self[name] | ({} if place is None else {"linestyle": _DASHES[place % len(_DASHES)]})

    def __getitem__(self, name: str) -> dict[str, Any]:
        place = self._places.setdefault(name, len(self._places))
        return {"color": _COLOURS[place % len(_COLOURS)], "linestyle": _DASHES[place % len(_DASHES)], "linewidth": 1.5}


@dataclass(frozen=True)
class DetLine:
    """A line in a DET plot: a curve for each seed, each with the threshold to mark on it, if any."""

    curves: Sequence[DetCurve]
    thresholds: Sequence[float | None]
    style: Mapping[str, Any]


def new_axes(height: float, x_label: str, y_label: str) -> Axes:
    """Start a plot whose axes and labels take `height` inches. `finish` adds the room for its title and legend."""
    axes = Figure(figsize=(WIDTH, height), layout="constrained").subplots()
    axes.set_xlabel(x_label, parse_math=False, size=FONT)
    axes.set_ylabel(y_label, parse_math=False, size=FONT)
    axes.tick_params(labelsize=FONT)
    return axes


def finish(axes: Axes, title: str, legend: Mapping[str, Artist], data: pd.DataFrame) -> Plot:
    """Put the title above the axes and the legend below them, where it can cover no curve."""
    figure = axes.get_figure(root=True)
    assert figure is not None
    heading = "\n".join(textwrap.fill(line, _CHARACTERS + 4) for line in title.split("\n"))
    figure.suptitle(heading, parse_math=False, size=FONT)
    labels = [textwrap.fill(name, _CHARACTERS) for name in legend]
    columns = 2 if len(labels) > 3 and max(map(len, labels)) < 19 else 1
    if legend:
        box = figure.legend(
            legend.values(), labels, loc="outside lower left", fontsize=FONT, frameon=False, ncols=columns
        )
        for text in box.get_texts():
            text.set_parse_math(False)
    lines = heading.count("\n") + 1 + -(-sum(label.count("\n") + 1 for label in labels) // columns)
    figure.set_figheight(figure.get_figheight() + _LINE * lines)
    return Plot(figure, data, title.replace("\n", ". "))


def det_plot(lines: Mapping[str, DetLine], title: str = "") -> Plot:
    """Draw DET curves on probit axes, on which normally distributed scores give straight lines."""
    axes = new_axes(3.3, "MACER: morphs missed (%)", "BPCER: bona fides rejected (%)")
    lines = {name: line for name, line in lines.items() if not np.isnan(line.curves[0].eer())}
    curves = [curve for line in lines.values() for curve in line.curves]
    # The axes end a little under the smallest rate that was measured, and a rate of 0 is drawn along their edge.
    smallest = min((rates[rates > 0].min() for curve in curves for rates in (curve.macer, curve.bpcer)), default=1)
    limits = (float(np.clip(smallest / 2, 0.0005, 0.03)), 0.97)
    probit = (lambda rate: ndtri(np.clip(rate, _EDGE, 1 - _EDGE)), ndtr)
    axes.set_xscale("function", functions=probit)
    axes.set_yscale("function", functions=probit)
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_ticks(np.divide(_PERCENTS, 100), [f"{percent:g}" for percent in _PERCENTS])
        axis.set_minor_locator(NullLocator())
    axes.set(xlim=limits, ylim=limits)
    axes.grid(color="0.9")
    axes.plot(limits, limits, color="0.7", linewidth=0.7)

    legend, data = {}, []
    for name, line in lines.items():
        label = f"{name} (EER {np.mean([curve.eer() for curve in line.curves]):.2%})"
        if len(line.curves) > 1:
            label += f", {len(line.curves)} seeds"
        elif line.thresholds[0] is not None:
            label += f", dot at {line.thresholds[0]:.4g}"
        for run, (curve, threshold) in enumerate(zip(line.curves, line.thresholds, strict=True)):
            corners = _corners(curve)
            data.append(corners.assign(curve=name, run=run)[["curve", "run", *corners]])
            rates = corners[["macer", "bpcer"]].clip(*limits).to_numpy().T
            [legend[label]] = axes.plot(*rates, clip_on=False, zorder=3, **line.style)
            if threshold is not None:
                dot = np.clip(curve.rates(curve.point(threshold)), *limits)
                axes.plot(*dot, "o", color=line.style["color"], markeredgecolor="white", clip_on=False, zorder=4)
    return finish(axes, title, legend, pd.concat(data) if data else pd.DataFrame())


def map_plot(matrices: Mapping[str, ArrayLike], title: str = "") -> Plot:
    """Draw MAP matrices of fractions, (attempts, recognisers), side by side. More than two make the plot wider."""
    arrays = {name: np.asarray(matrix, dtype=float) for name, matrix in matrices.items()}
    rows = max(len(matrix) for matrix in arrays.values())
    widths = [max(0.36 * matrix.shape[1], 1.3) for matrix in arrays.values()]
    figure = Figure(figsize=(max(sum(widths) + 0.35 * len(widths), WIDTH), 0.22 * rows + 1), layout="constrained")
    panels = figure.subplots(1, len(arrays), width_ratios=widths, squeeze=False)[0]
    cells = []
    for axes, (name, matrix) in zip(panels, arrays.items(), strict=True):
        axes.pcolormesh(matrix, cmap="Blues", vmin=0, vmax=1, edgecolors="white", linewidth=0.5)
        for (row, column), share in np.ndenumerate(matrix):
            text, colour = f"{100 * share:.1f}".replace("100.0", "100"), "white" if share > 0.6 else "black"
            axes.text(column + 0.5, row + 0.5, text, ha="center", va="center", color=colour, size=FONT)
            cells.append({"morphs": name, "attempts": row + 1, "recognisers": column + 1, "map": share})
        for axis, count in zip((axes.yaxis, axes.xaxis), matrix.shape, strict=True):
            axis.set_ticks(np.arange(count) + 0.5, [str(number + 1) for number in range(count)])
        axes.set_ylim(rows, 0)  # the same number of attempts lies at the same height in every panel
        axes.tick_params(length=0, labelsize=FONT)
        axes.spines[:].set_visible(False)
        axes.set_title(textwrap.fill(name, 20), parse_math=False, size=FONT, weight="bold")
    panels[0].set_ylabel("Probes" if rows < 5 else "Probes matched, at least", size=FONT)
    figure.supxlabel("Recognisers fooled, at least", size=FONT)
    return finish(panels[0], title, {}, pd.DataFrame(cells))


def plot_format(path: str | Path) -> str:
    """Return the format that a file's extension asks for, and refuse an unknown one."""
    if (name := Path(path).suffix[1:].lower()) not in FigureCanvasBase.get_supported_filetypes():
        raise SynmorphError(f"A plot cannot be saved as {Path(path).name}. End the name in .pdf, .svg or .png.")
    return name


def render(figure: Figure, file_format: str) -> bytes:
    """Return a figure as a file's bytes. A PDF or an SVG holds no date, so the same plot gives the same file."""
    metadata = {"pdf": {"CreationDate": None}, "svg": {"Date": None}}.get(file_format)
    # Publishers refuse Type 3 fonts.
    with mpl.rc_context({"pdf.fonttype": 42, "ps.fonttype": 42, "svg.hashsalt": "synmorph"}):
        figure.savefig(file := io.BytesIO(), format=file_format, dpi=300, metadata=metadata)
    figure.set_layout_engine("none")  # the layout is most of the work, and the next format can keep it
    return file.getvalue()


def save_plot(plot: Plot, path: str | Path) -> None:
    write_file(Path(path).resolve(), render(plot.figure, plot_format(path)))


def _corners(curve: DetCurve) -> pd.DataFrame:
    """Return the points at which a curve turns, each with the lowest score that is called a morph there."""
    points = pd.DataFrame({"threshold": np.append(curve.levels, np.inf), "macer": curve.macer, "bpcer": curve.bpcer})
    rates = points[["macer", "bpcer"]]
    return points[~(rates.shift(1) == rates.shift(-1)).any(axis=1)]
