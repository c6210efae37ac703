"""Figures for a paper. Names come from users, so none is parsed as mathtext."""

import itertools
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator, PercentFormatter
from numpy.typing import ArrayLike
from scipy.special import ndtr, ndtri

from synmorph.errors import SynmorphError
from synmorph.evaluation.det import DetCurve

# Okabe and Ito's colours, which colour-blind readers can tell apart; the dashes serve print in grey.
_COLOURS = ("#000000", "#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9")
_DASHES = ("-", "--", "-.", ":")
_PERCENTS = (0.1, 0.5, 2, 5, 10, 20, 40, 60, 80, 95)
_EDGE = 1e-9  # rates of 0 and 1 lie at infinity on a probit axis


def line_styles() -> Iterator[dict[str, Any]]:
    for colour, dash in zip(itertools.cycle(_COLOURS), itertools.cycle(_DASHES)):
        yield {"color": colour, "linestyle": dash, "linewidth": 1.5}


def det_figure(curves: Mapping[str, DetCurve], title: str = "") -> Figure:
    """DET curves on probit axes, on which normally distributed scores give straight lines."""
    figure = Figure(figsize=(4.8, 4.8), layout="constrained")
    axes = figure.subplots()
    probit = (lambda rate: ndtri(np.clip(rate, _EDGE, 1 - _EDGE)), ndtr)
    axes.set_xscale("function", functions=probit)
    axes.set_yscale("function", functions=probit)
    for axis, name in ((axes.xaxis, "MACER"), (axes.yaxis, "BPCER")):
        axis.set_ticks(np.divide(_PERCENTS, 100), [f"{percent:g}" for percent in _PERCENTS])
        axis.set_minor_locator(NullLocator())
        axis.set_label_text(f"{name} (%)")
    low, high = limits = (0.0005, 0.97)
    axes.set(xlim=limits, ylim=limits, box_aspect=1)
    axes.grid(color="0.9")
    axes.plot(limits, limits, color="0.7", linewidth=0.7)

    lines, names = [], []
    for (name, curve), style in zip(curves.items(), line_styles(), strict=False):
        if np.isnan(eer := curve.eer()):
            continue
        # What lies beyond the axes is drawn along them, so that a perfect detector still shows.
        macer, bpcer = np.clip([curve.macer, curve.bpcer], low, high)
        lines += axes.plot(macer, bpcer, clip_on=False, zorder=3, **style)
        names.append(f"{name} (EER {eer:.2%})")
    for text in axes.legend(lines, names, loc="upper right", fontsize="small").get_texts():
        text.set_parse_math(False)
    axes.set_title(title, parse_math=False)
    return figure


def map_figure(matrices: Mapping[str, ArrayLike]) -> Figure:
    """MAP matrices of fractions, (attempts, recognisers), side by side on one colour scale."""
    arrays = {name: np.asarray(matrix, dtype=float) for name, matrix in matrices.items()}
    rows = max(len(matrix) for matrix in arrays.values())
    widths = [max(0.55 * matrix.shape[1], 1.1) for matrix in arrays.values()]
    figure = Figure(figsize=(sum(widths) + 0.5 * len(widths) + 1.3, 0.28 * rows + 1.5), layout="constrained")
    panels = figure.subplots(1, len(arrays), width_ratios=widths, squeeze=False)[0]
    for axes, (name, matrix) in zip(panels, arrays.items(), strict=True):
        mesh = axes.pcolormesh(matrix, cmap="Blues", vmin=0, vmax=1, edgecolors="white", linewidth=0.5)
        for (row, column), share in np.ndenumerate(matrix):
            colour = "white" if share > 0.6 else "black"
            axes.text(column + 0.5, row + 0.5, f"{100 * share:.1f}", ha="center", va="center", color=colour, size=9)
        for axis, count in zip((axes.yaxis, axes.xaxis), matrix.shape, strict=True):
            axis.set_ticks(np.arange(count) + 0.5, [str(number + 1) for number in range(count)])
        axes.set_ylim(rows, 0)  # the same number of attempts lies at the same height in every panel
        axes.xaxis.tick_top()
        axes.tick_params(length=0)
        axes.spines[:].set_visible(False)
        axes.set_title(name, parse_math=False, size="medium")
    panels[0].set_ylabel("Attempts, at least")
    figure.supxlabel("Recognisers fooled, at least", size="medium")
    figure.colorbar(mesh, ax=panels, format=PercentFormatter(1), label="Morphs")
    return figure


def save_figure(figure: Figure, path: str | Path) -> None:
    """In the format of the file's extension."""
    path = Path(path)
    if path.suffix[1:].lower() not in figure.canvas.get_supported_filetypes():
        raise SynmorphError(f"A plot cannot be saved as {path.name}. End the name in .pdf, .svg or .png.")
    path.parent.mkdir(parents=True, exist_ok=True)
    with mpl.rc_context({"pdf.fonttype": 42, "ps.fonttype": 42}):  # publishers refuse Type 3 fonts
        figure.savefig(path, dpi=200)
