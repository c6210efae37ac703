"""A map of a model's embeddings of its test sets: the t-SNE plot of the Siamese paper's Figure 3."""

import itertools
from collections.abc import Sequence

import numpy as np
import pandas as pd
from sklearn.manifold import TSNE

from synmorph.evaluation.plots import Palette, Plot, finish, new_axes
from synmorph.experiments.grid import Outcome

PERPLEXITY = 30


def tsne_plot(outcomes: Sequence[Outcome], title: str, palette: Palette) -> Plot:
    """Draw one model's outcomes, with a colour for each type of image and a marker for each test set."""
    vectors = np.concatenate([outcome.vectors for outcome in outcomes])
    places = TSNE(perplexity=min(PERPLEXITY, len(vectors) / 3), init="random", random_state=0).fit_transform(vectors)
    points = pd.DataFrame(
        [(one.cell.test, kind) for one in outcomes for kind in one.vector_types], columns=["test", "type"]
    )
    points[["x", "y"]] = places
    markers = dict(zip(points["test"].unique(), itertools.cycle("ox+1")))
    axes, legend = new_axes(3.3, "", ""), {}
    for (test, kind), rows in points.groupby(["test", "type"], sort=False):
        style = {"color": palette[str(kind)]["color"], "marker": markers[test], "alpha": 0.7, "linewidths": 0.8}
        legend[f"{test}: {kind} ({len(rows):,})"] = axes.scatter(rows["x"], rows["y"], 14, **style)
    axes.set(xticks=[], yticks=[])
    return finish(axes, title, legend, points)
