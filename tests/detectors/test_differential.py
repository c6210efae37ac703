import json

import numpy as np
import pytest
from sklearn.svm import SVC

from synmorph.config.build import Config
from synmorph.detectors.catalogue import make_detector
from synmorph.detectors.detector import Examples
from synmorph.detectors.methods.lmfd import demorph
from synmorph.detectors.model import load_model, save_model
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
    photo, crop = trio[0], toolkit.recogniser("sface").crop
    rest = demorph(photo, photo, 0.5)
    # A cut-out that is too small leaves a black band across the top of the recogniser's crop.
    assert np.abs(crop(rest.image, rest.face).astype(int) - crop(photo.image, photo.face)).mean(axis=(1, 2)).max() < 5
    assert score(make_detector("lmfd", {}, toolkit), photo, photo) < 0.01


def test_an_lmfd_model_stored_without_a_margin_keeps_the_narrow_one(toolkit, tmp_path):
    save_model(Folder(tmp_path), "lmfd", make_detector("lmfd", {"margin": 1}, toolkit), {}, 0.5, {})
    stored = json.loads((tmp_path / "model.json").read_text())
    del stored["settings"]["margin"]
    (tmp_path / "model.json").write_text(json.dumps(stored))
    assert stored["encoding"] == f"demorphed-0.5-{toolkit.recogniser('sface').fingerprint}"
    assert load_model(tmp_path, toolkit).detector.settings.margin == 1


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
