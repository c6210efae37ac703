"""Distributions of scores: kernel density estimates, their plot, and the KL divergence between two."""

from collections.abc import Iterable, Mapping

import numpy as np
from matplotlib.figure import Figure
from scipy.ndimage import gaussian_filter1d
from scipy.special import rel_entr

from synmorph.arrays import Floats
from synmorph.evaluation.plots import line_styles

BINS = 512
FLOOR = 1e-10  # under a bin's probability, so that distributions that do not overlap get a finite divergence


def shared_grid(samples: Iterable[Floats]) -> Floats:
    """The edges of bins that reach a fifth beyond all the samples."""
    values = np.concatenate(list(samples))
    margin = np.ptp(values) / 5 or 1
    return np.linspace(float(values.min() - margin), float(values.max() + margin), BINS + 1)


def density(values: Floats, edges: Floats) -> Floats:
    """Each bin's probability under a Gaussian kernel with Scott's bandwidth, of at least one bin."""
    bandwidth = float(np.std(values)) * len(values) ** -0.2 / (edges[1] - edges[0])
    smooth = gaussian_filter1d(np.histogram(values, edges)[0] / len(values), max(bandwidth, 1), truncate=7) + FLOOR
    return smooth / smooth.sum()


def kl_divergence(reference: Floats, values: Floats) -> float:
    """KL(reference || values) in nats: what is lost when `values` stand in for the reference."""
    edges = shared_grid([reference, values])
    return float(rel_entr(density(reference, edges), density(values, edges)).sum())


def density_figure(panels: Mapping[str, Mapping[str, Floats]], marks: Mapping[str, float] | None = None) -> Figure:
    """A panel for each quantity, with a curve for each group of values. `marks` are thresholds, by panel."""
    columns = min(len(panels), 3)
    figure = Figure(figsize=(2.2 + 3.1 * columns, 2.6 * -(-len(panels) // columns)), layout="constrained")
    names = dict.fromkeys(name for groups in panels.values() for name in groups)
    styles, lines = dict(zip(names, line_styles(), strict=False)), {}
    for place, (quantity, groups) in enumerate(panels.items(), start=1):
        axes = figure.add_subplot(-(-len(panels) // columns), columns, place)
        edges = shared_grid(groups.values())
        for name, values in groups.items():
            [lines[name]] = axes.plot((edges[1:] + edges[:-1]) / 2, density(values, edges), **styles[name])
        if marks and quantity in marks:
            lines["threshold"] = axes.axvline(marks[quantity], color="0.6", linewidth=1)
        axes.set_xlabel(quantity, parse_math=False)
        axes.set(yticks=[], ylim=0)
        axes.spines[["top", "left", "right"]].set_visible(False)
    legend = figure.legend(lines.values(), lines, loc="outside right upper", fontsize="small", frameon=False)
    for text in legend.get_texts():
        text.set_parse_math(False)
    return figure
