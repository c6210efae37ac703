import numpy as np
import PIL.Image
import pytest

import synmorph
from synmorph.generators.directions import Directions
from synmorph.identities.steering import Crowd, Trend
from synmorph.recognition.protocol import distance, unit
from tests.conftest import TINY


@pytest.mark.parametrize("seen", [False, True])
def test_steering_finds_room_and_keeps_the_attributes(seen):
    rng, directions = np.random.default_rng(0), Directions.read()
    latents = directions.mean + rng.standard_normal((300, 55)) @ directions.components
    hidden = np.linalg.pinv(directions.components) @ rng.standard_normal((55, 128))

    def embed(latent):
        return unit((latent - directions.mean) @ hidden)

    crowd = Crowd(embed(latents[:200]), 0.6, Trend.fit(latents[:200], embed(latents[:200])))
    steered = np.array([crowd.steer(directions, w, embed(w) if seen else None) for w in latents[200:]])
    before, after = (np.mean([crowd.has_room_for(one) for one in embed(ws)]) for ws in (latents[200:], steered))
    assert before < 0.6 and after > 0.9
    for name, values in directions.predict(steered).items():
        assert values == pytest.approx(directions.predict(latents[200:])[name], abs=1e-3)


def test_no_identity_resembles_an_avoided_person(tiny_dataset, run, toolkit, tmp_path):
    def embeddings(dataset):
        sface, images = (
            toolkit.recogniser("sface"),
            map(dataset.image, dataset.manifest.query("kind == 'base'")["path"]),
        )
        return sface.embed([sface.crop(image, toolkit.detector.find(image)) for image in images])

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
