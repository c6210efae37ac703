import numpy as np

from synmorph.evaluation import faceqnet
from synmorph.faces import img2pose
from synmorph.faces.locator import FaceLocator
from synmorph.generators import stylegan2
from synmorph.recognition.catalogue import load_recogniser
from tests.paper_models import write_paper_store
from tests.publishers.seeded import normal

DIMENSIONS = {
    "vggface2": 512,
    "arcface": 128,
    "deepface:ArcFace": 512,
    "deepface:Facenet": 128,
    "deepface:VGG-Face": 4096,
}


def test_every_model_works_on_the_seeded_generators_faces(tmp_path, monkeypatch):
    write_paper_store(tmp_path)
    monkeypatch.setenv("SYNMORPH_MODELS", str(tmp_path))
    generator = stylegan2.load()
    images = generator.render(generator.map(normal("people", 2, 512).numpy()), [0, 1])
    found = list(zip(images, map(FaceLocator().find, images), strict=True))

    assert np.abs(img2pose.load()(*found[0])).max() < 45
    quality = faceqnet.load()
    assert 0 < quality.score([quality.crop(*found[0])])[0] < 1
    for name, dimensions in DIMENSIONS.items():
        recogniser = load_recogniser(name)
        embeddings = recogniser.embed([recogniser.crop(*pair) for pair in found])
        assert embeddings.shape == (2, dimensions)
        assert np.abs(embeddings[0] - embeddings[1]).max() > 0
