"""Where a model puts its test sets: the t-SNE plot of the Siamese paper's Figure 3."""

import itertools
from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure
from sklearn.manifold import TSNE

from synmorph.experiments.grid import Outcome

PERPLEXITY = 30
_COLOURS = ("#D55E00", "#CC79A7", "#E69F00", "#882255", "#999933")
_BONAFIDE = "#0072B2"


def tsne_figure(outcomes: Sequence[Outcome], title: str) -> Figure:
    """Of one model's outcomes: a colour for each morph type, and a marker for each test set."""
    vectors = np.concatenate([outcome.vectors for outcome in outcomes])
    points = TSNE(perplexity=min(PERPLEXITY, len(vectors) / 3), init="random", random_state=0).fit_transform(vectors)
    types = sorted({kind for outcome in outcomes for kind in outcome.shown} - {"bona fide"})
    colours = {"bona fide": _BONAFIDE} | dict(zip(types, itertools.cycle(_COLOURS)))

    figure = Figure(figsize=(6.8, 4.8), layout="constrained")
    axes = figure.subplots()
    sets = np.split(points, np.cumsum([len(outcome.vectors) for outcome in outcomes])[:-1])
    marks, names = [], []
    for outcome, places, marker in zip(outcomes, sets, itertools.cycle("ox+1")):
        for kind, colour in colours.items():
            if len(shown := places[(outcome.shown == kind).to_numpy()]):
                x, y = shown.T
                marks.append(axes.scatter(x, y, s=14, color=colour, marker=marker, alpha=0.7, linewidths=0.8))
                names.append(f"{outcome.cell.test}: {kind}")
    axes.set(xticks=[], yticks=[], box_aspect=1)
    axes.set_title(title, parse_math=False)
    for text in figure.legend(marks, names, loc="outside right center", fontsize="small").get_texts():
        text.set_parse_math(False)
    return figure
