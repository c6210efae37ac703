import numpy as np
import pytest
from sklearn.svm import SVC

from synmorph.config.build import Config
from synmorph.detectors.catalogue import make_detector
from synmorph.detectors.detector import Examples
from synmorph.detectors.methods.lmfd import demorph
from synmorph.faces.acquisition import acquire
from synmorph.io.folder import Folder
from synmorph.morphing.method import ParentPair


@pytest.fixture(scope="module")
def trio(toolkit, portraits):
    """Two people and their morph."""
    a, b = (acquire(toolkit.face_locator, portrait, "portrait") for portrait in portraits[:2])
    return (
        a,
        b,
        acquire(
            toolkit.face_locator, Config().method("opencv").morph(toolkit, [ParentPair(a, b, 0.5)])[0].image, "morph"
        ),
    )


def score(detector, image, probe):
    return detector.decide(detector.embed(detector.encode([detector.prepare(image, probe)])))[0]


def test_demorphing_with_one_parent_brings_back_the_other(trio, toolkit):
    (a, b, morph), distance = trio, make_detector("distance", {}, toolkit)
    rest = demorph(morph, a, 0.5)
    assert score(distance, rest, b) < score(distance, morph, b)
    assert score(make_detector("lmfd", {}, toolkit), morph, a) > score(distance, morph, a) + 0.05


def test_a_photo_demorphed_with_itself_stays_itself(trio, toolkit):
    assert score(make_detector("lmfd", {}, toolkit), trio[0], trio[0]) < 0.01


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_ddfr_scores_as_scikit_learn_does(kernel, toolkit, tmp_path):
    rng, classes = np.random.default_rng(0), np.arange(80) % 2
    pairs = rng.normal(size=(80, 1, 16)) + rng.normal(size=(80, 2, 16)) * (0.2 + classes)[:, None, None]
    examples, detector = (
        Examples(pairs, classes, np.ones(80), np.arange(80)),
        make_detector("ddfr", {"kernel": kernel}, toolkit),
    )
    detector.load(detector.fit(examples, examples, 0, Folder(tmp_path))[0])
    differences = detector.embed(pairs)
    expected = SVC(kernel=kernel).fit(differences, classes).decision_function(differences)
    np.testing.assert_allclose(detector.decide(differences), 1 / (1 + np.exp(-expected)), atol=2e-3)
