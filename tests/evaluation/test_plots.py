import numpy as np
import pytest
from scipy.special import ndtr

from synmorph.errors import SynmorphError
from synmorph.evaluation.det import DetCurve
from synmorph.evaluation.plots import det_figure, map_figure, save_figure

BAD_MATHTEXT = r"_$\nonsense$"


def test_det_axes_are_probit_and_names_stay_text(tmp_path):
    figure = det_figure({BAD_MATHTEXT: DetCurve.from_scores([0], [1])}, title=BAD_MATHTEXT)
    save_figure(figure, tmp_path / "det.pdf")
    (axes,) = figure.axes
    steps = np.diff(axes.transData.transform(ndtr([[-2, -2], [-1, -1], [0, 0]])), axis=0)
    assert steps[0] == pytest.approx(steps[1])
    assert [text.get_text() for text in axes.get_legend().get_texts()] == [f"{BAD_MATHTEXT} (EER 0.00%)"]
    assert b"/Type3" not in (tmp_path / "det.pdf").read_bytes()


def test_map_panels_show_percentages(tmp_path):
    figure = map_figure({BAD_MATHTEXT: [[1, 0.125]], "other": [[0.5], [0]]})
    save_figure(figure, tmp_path / "map.png")
    cells = [[text.get_text() for text in axes.texts] for axes in figure.axes[:2]]
    assert cells == [["100.0", "12.5"], ["50.0", "0.0"]]
    with pytest.raises(SynmorphError, match=r"cannot be saved as map\.doc"):
        save_figure(figure, tmp_path / "map.doc")
