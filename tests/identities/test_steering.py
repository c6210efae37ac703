import PIL.Image
import pytest

import synmorph
from synmorph.config.build import Config
from synmorph.datasets.info import DatasetInfo
from synmorph.datasets.shard import Shard
from synmorph.faces.pose import landmark_pose
from synmorph.generators.directions import Directions
from synmorph.identities.attempts import Attempt, render_candidates
from synmorph.identities.base import BaseSampler, Candidate
from synmorph.identities.inspection import inspect
from synmorph.identities.separation import KnownFaces
from synmorph.identities.settings import Passport
from synmorph.identities.steering import steer
from synmorph.io.folder import Folder
from synmorph.recognition.protocol import distance, unit
from tests.conftest import TINY, neutral_latents


def test_steering_finds_room_and_keeps_the_attributes(toolkit):
    models, directions = toolkit.face_models(Config().models), Directions.read()

    def look(latent):
        return inspect(models, latent[None], [0])[0]

    own, other = neutral_latents(toolkit, [("male", 0), ("male", 2)])
    sample = look(own)
    known = KnownFaces(unit(look((own + other) / 2).embedding[None]), 0.5)
    steered = steer(models, sample, 0, 5, known)
    assert not known.has_room_for(sample.embedding) and known.has_room_for(look(steered).embedding)
    for name in ("age", "gender", "smile", "glasses"):
        assert directions.predict(steered)[name] == pytest.approx(directions.predict(own)[name], abs=0.01)

    turned = look(directions.edit(own, {"yaw": 9}))
    levelled = look(steer(models, turned, 0, 5, None))
    assert abs(landmark_pose(turned.face).yaw) > 5 > abs(landmark_pose(levelled.face).yaw)


def test_a_move_that_runs_again_after_its_starting_image_was_replaced_gives_the_same_image(toolkit, tmp_path):
    lenient = Passport(max_angle=30, min_eye_opening=0, max_bridge_edge=99, max_mouth_opening=9, min_sharpness=0)
    sampler, candidate = BaseSampler(passport=lenient), Candidate("male", 0)
    bases = Shard(Folder(tmp_path), "base", DatasetInfo())
    first, other = render_candidates(toolkit, sampler, bases, [Attempt(candidate), Attempt(Candidate("male", 2))])
    known = KnownFaces(unit(unit(first.embedding) + unit(other.embedding))[None], 0.5)
    moved, again = render_candidates(toolkit, sampler, bases, [Attempt(candidate, first, known)] * 2)
    assert moved.row == again.row and moved.moves == 1
    assert moved.row.path == first.row.path and moved.row.sha256 != first.row.sha256
    assert distance(moved.embedding, known.embeddings[0]) > distance(first.embedding, known.embeddings[0])


def test_no_identity_resembles_an_avoided_person(tiny_dataset, in_process, run, toolkit, tmp_path):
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
