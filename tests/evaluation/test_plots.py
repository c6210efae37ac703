import numpy as np
import pytest
from scipy.special import ndtr

from synmorph.errors import SynmorphError
from synmorph.evaluation.det import DetCurve
from synmorph.evaluation.plots import DetLine, Palette, det_plot, map_plot, save_plot
from synmorph.evaluation.report_tables import Cell, latex

BAD_MATHTEXT = r"_$\nonsense$"


def test_det_axes_are_probit_names_stay_text_and_the_legend_covers_nothing(tmp_path):
    line = DetLine([DetCurve.from_scores([0, 1, 2], [3, 4])], [2.5], Palette()["any"])
    plot = det_plot({BAD_MATHTEXT: line}, title=BAD_MATHTEXT)
    save_plot(plot, tmp_path / "det.pdf")
    [axes], [legend] = plot.figure.axes, plot.figure.legends
    steps = np.diff(axes.transData.transform(ndtr([[-2, -2], [-1, -1], [0, 0]])), axis=0)
    assert steps[0] == pytest.approx(steps[1])
    assert [text.get_text() for text in legend.get_texts()] == [f"{BAD_MATHTEXT} (EER 0.00%), dot at 2.5"]
    assert not legend.get_window_extent().overlaps(axes.get_window_extent())
    assert plot.data[["threshold", "macer", "bpcer"]].to_numpy().tolist() == [[0, 0, 1], [3, 0, 0], [np.inf, 1, 0]]
    assert b"/Type3" not in (tmp_path / "det.pdf").read_bytes()


def test_map_panels_show_percentages(tmp_path):
    plot = map_plot({BAD_MATHTEXT: [[1, 0.125]], "other": [[0.5], [0]]})
    save_plot(plot, tmp_path / "map.png")
    assert [[text.get_text() for text in axes.texts] for axes in plot.figure.axes] == [["100", "12.5"], ["50.0", "0.0"]]
    with pytest.raises(SynmorphError, match=r"cannot be saved as map\.doc"):
        save_plot(plot, tmp_path / "map.doc")


def test_names_stay_text_in_latex():
    text = latex("t", ["a_b"], [[Cell(r"[\input{x}] & 5%")]], [False], "#1")
    assert r"{[}\textbackslash{}input\{x\}{]} \& 5\%" in text and r"a\_b" in text and r"\caption{\#1}" in text
