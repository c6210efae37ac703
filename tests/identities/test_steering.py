import PIL.Image
import pytest

import synmorph
from synmorph.config.build import Config
from synmorph.faces.pose import landmark_pose
from synmorph.generators.directions import Directions
from synmorph.identities.base import Candidate, neutral_latent
from synmorph.identities.inspection import inspect
from synmorph.identities.separation import KnownFaces
from synmorph.identities.steering import steer
from synmorph.recognition.protocol import distance, unit
from tests.conftest import TINY


def test_steering_finds_room_and_keeps_the_attributes(toolkit):
    config, directions = Config(), Directions.read()

    def look(latent):
        return inspect(toolkit, config, latent[None], [0], passport=False)[0]

    own, other = (neutral_latent(toolkit, config, Candidate("male", number)) for number in (0, 2))
    sample = look(own)
    known = KnownFaces(unit(look((own + other) / 2).embedding[None]), 0.5)
    steered = steer(toolkit, config, sample, 0, known)
    assert not known.has_room_for(sample.embedding) and known.has_room_for(look(steered).embedding)
    for name in ("age", "gender", "smile", "glasses"):
        assert directions.predict(steered)[name] == pytest.approx(directions.predict(own)[name], abs=0.01)

    turned = look(directions.edit(own, {"yaw": 9}))
    levelled = look(steer(toolkit, config, turned, 0, None))
    assert abs(landmark_pose(turned.face).yaw) > 5 > abs(landmark_pose(levelled.face).yaw)


def test_no_identity_resembles_an_avoided_person(tiny_dataset, run, toolkit, tmp_path):
    def embeddings(dataset):
        sface, images = (
            toolkit.recogniser("sface"),
            map(dataset.image, dataset.manifest.query("kind == 'base'")["path"]),
        )
        return sface.embed([sface.crop(image, toolkit.face_locator.find(image)) for image in images])

    # The same seed would give these very people again.
    known, photos = synmorph.Dataset(tiny_dataset), tmp_path / "photos"
    photos.mkdir()
    for number, path in enumerate(known.manifest.query("kind == 'base'").groupby("gender").head(1)["path"]):
        PIL.Image.fromarray(known.image(path)).save(photos / f"{number}.jpg", quality=95)
    PIL.Image.new("RGB", (99, 99)).save(blank := photos / "blank.png")
    arguments = ("build", tmp_path / "out", "--config", TINY, "--identities", 2, "--until", "identities")
    assert "blank.png: no face" in run(*arguments, "--set", f"identities.avoid={photos}").stderr
    blank.unlink()
    assert run(*arguments, "--set", f"identities.avoid={photos}").code == 0
    assert distance(embeddings(synmorph.Dataset(tmp_path / "out"))[:, None], embeddings(known)[[0, 6]]).min() > 0.57
