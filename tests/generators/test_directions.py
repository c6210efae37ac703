from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from synmorph import SynmorphError
from synmorph.generators.calibration import measure
from synmorph.generators.directions import Directions
from synmorph.recognition.protocol import distance
from synmorph.toolkit import Models
from tests.conftest import neutral_latents

DIRECTIONS = Directions.read()


@pytest.fixture(scope="module")
def outside(shared_data):
    return np.load(shared_data / "directions" / "ffhq_config_f.npz")


@pytest.mark.parametrize("name", ["yaw", "pitch", "smile", "age", "gender", "glasses"])
def test_directions_agree_with_other_peoples(toolkit, outside, name):
    w = toolkit.generator("mobilestylegan").map(np.random.default_rng(0).standard_normal((3000, 512)))
    assert abs(np.corrcoef(DIRECTIONS.predict(w)[name], w @ outside[name])[0, 1]) >= 0.8


def test_our_light_direction_moves_light_more_and_identity_less_than_theirs(toolkit, outside):
    generator, sface = toolkit.generator("mobilestylegan"), toolkit.recogniser("sface")
    people = neutral_latents(toolkit, [(gender, n) for gender in ("female", "male") for n in (0, 1)])

    def drift_per_light(step):
        light = drift = 0
        for w in people:
            images = generator.render(np.stack([w - step, w + step]), [0, 0])
            left, right = (measure(image, toolkit.face_locator, toolkit.pose("landmarks"))["light"] for image in images)
            light += abs(right - left)
            drift += distance(*sface.embed([sface.crop(image, toolkit.face_locator.find(image)) for image in images]))
        return drift / light

    ours = DIRECTIONS.edit(people[0], {"light": 1}) - people[0]
    assert drift_per_light(1.5 * ours / np.linalg.norm(ours)) < drift_per_light(1.5 * outside["light"])


@settings(derandomize=True, deadline=None, max_examples=30)
@given(st.dictionaries(st.sampled_from(DIRECTIONS.names.tolist()), st.floats(-30, 30)), st.integers(0, 99))
def test_an_edit_reaches_its_targets_and_leaves_the_rest(targets, seed):
    w = DIRECTIONS.mean + np.random.default_rng(seed).standard_normal(512) / 3
    assert DIRECTIONS.predict(DIRECTIONS.edit(w, targets)) == pytest.approx(DIRECTIONS.predict(w) | targets, abs=1e-3)


def test_directions_of_another_generator_are_refused(toolkit, tmp_path):
    (file := tmp_path / "other.npz").write_bytes(replace(DIRECTIONS, mapped_probe=-DIRECTIONS.mapped_probe).to_bytes())
    with pytest.raises(SynmorphError, match="another generator"):
        toolkit.directions(Models(directions=str(file)))


def test_calibrate_finds_the_shipped_directions_again(cluster, run, tmp_path):
    fits = run(
        "calibrate", "directions", "-o", tmp_path / "d.npz", "--samples", 48, "--sheets", tmp_path, "--json"
    ).json
    assert {fit["attribute"]: fit["r2"] for fit in fits}["yaw"] > 0.6
    fitted = Directions.read(tmp_path / "d.npz")
    assert np.abs(fitted.mean - DIRECTIONS.mean).max() < 1e-3
    w = fitted.mean + np.random.default_rng(0).standard_normal((500, 55)) @ fitted.components
    assert np.corrcoef(fitted.predict(w)["yaw"], DIRECTIONS.predict(w)["yaw"])[0, 1] > 0.9
    assert (tmp_path / "samples-0000.jpg").exists()
