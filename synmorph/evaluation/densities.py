"""Distributions of scores: kernel density estimates, their plot, and the KL divergence between two."""

from collections.abc import Iterable, Mapping

import numpy as np
import pandas as pd
from scipy.ndimage import gaussian_filter1d
from scipy.special import rel_entr

from synmorph.arrays import Floats
from synmorph.evaluation.plots import Palette, Plot, finish, new_axes

BINS = 512
FLOOR = 1e-10  # under a bin's probability, so that distributions that do not overlap get a finite divergence


def shared_grid(samples: Iterable[Floats]) -> Floats:
    """Return the edges of bins that reach a fifth beyond all the samples."""
    values = np.concatenate(list(samples))
    margin = np.ptp(values) / 5 or 1
    return np.linspace(float(values.min() - margin), float(values.max() + margin), BINS + 1)


def density(values: Floats, edges: Floats) -> Floats:
    """Return each bin's probability under a Gaussian kernel with Scott's bandwidth, of at least one bin."""
    bandwidth = float(np.std(values)) * len(values) ** -0.2 / (edges[1] - edges[0])
    smooth = gaussian_filter1d(np.histogram(values, edges)[0] / len(values), max(bandwidth, 1), truncate=7) + FLOOR
    return smooth / smooth.sum()


def kl_divergence(reference: Floats, values: Floats) -> float:
    """Return KL(reference || values) in nats, which is what is lost when `values` stand in for the reference."""
    edges = shared_grid([reference, values])
    return float(rel_entr(density(reference, edges), density(values, edges)).sum())


def density_plot(
    groups: Mapping[str, Floats], quantity: str, palette: Palette, title: str, threshold: float | None = None
) -> Plot:
    """Draw a curve for each group of values of one quantity. The legend gives the groups' sizes."""
    axes, edges = new_axes(1.9, quantity, "density"), shared_grid(groups.values())
    centres, legend = (edges[1:] + edges[:-1]) / 2, {}
    curves = {name: density(values, edges) / (edges[1] - edges[0]) for name, values in groups.items()}
    for name, curve in curves.items():
        [legend[f"{name} ({len(groups[name]):,})"]] = axes.plot(centres, curve, **palette[name])
    if threshold is not None:
        legend[f"threshold {threshold:.3f}"] = axes.axvline(threshold, color="0.6", linewidth=1)
    axes.set(yticks=[], ylim=0)
    axes.locator_params("x", nbins=5)
    axes.spines[["top", "left", "right"]].set_visible(False)
    return finish(axes, title, legend, pd.DataFrame(curves, pd.Index(centres, name=quantity)).reset_index())
