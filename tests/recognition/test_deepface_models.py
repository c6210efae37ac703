"""deepface's Dlib and SFace on their real weights, against deepface called directly in a process of its own."""

import inspect
import os
import pkgutil
import subprocess
import sys

import numpy as np
import pytest

from synmorph.errors import SynmorphError
from synmorph.faces.locator import FaceLocator
from synmorph.faces.photo import read_photo
from synmorph.recognition.catalogue import load_recogniser, prepare_recogniser, recogniser_models
from synmorph.recognition.deepface_models import place_weights
from synmorph.recognition.protocol import distance, distance_matrix
from synmorph.weights import store
from synmorph.weights.records import DEEPFACE_FILES
from tests.publishers.seeded import picture

MODELS = ["Dlib", "SFace"]

DIRECT = """
import sys, numpy as np
from deepface import DeepFace
faces = [DeepFace.represent(bgr, sys.argv[1], detector_backend="skip")[0] for bgr in np.load("bgr.npy")]
np.save("embeddings.npy", [face["embedding"] for face in faces])
"""


@pytest.mark.parametrize("model", MODELS)
def test_embeddings_agree_with_deepface(model, tmp_path, capsys):
    recogniser = load_recogniser(f"deepface:{model}")
    crops = [picture(name, recogniser.size, recogniser.size) for name in "ab"]
    assert capsys.readouterr().out == ""  # stdout belongs to --json
    (weights := tmp_path / ".deepface" / "weights").mkdir(parents=True)
    place_weights(model, store.path(model.lower()), weights)
    np.save(tmp_path / "bgr.npy", np.stack(crops)[..., ::-1])
    environment = os.environ | {"DEEPFACE_HOME": str(tmp_path), "DEEPFACE_BACKEND_ENGINE": "onnx"}
    subprocess.run([sys.executable, "-c", DIRECT, model], cwd=tmp_path, env=environment, check=True)

    expected = np.load(tmp_path / "embeddings.npy")
    np.testing.assert_allclose(recogniser.embed(crops), expected, atol=1e-5)
    np.testing.assert_allclose(recogniser.embed(crops[:1]), expected[:1], atol=1e-5)


def test_sface_is_the_network_in_the_stores_file():
    crops = [picture("a", 112, 112)]
    ours, theirs = (load_recogniser(name).embed(crops) for name in ("sface", "deepface:SFace"))
    assert distance(ours, theirs) < 1e-3


def test_people_are_nearest_to_themselves(shared_data):
    photos = [read_photo(file) for file in sorted((shared_data / "frll").glob("*/*.jpg"))[:8]]
    faces = list(map(FaceLocator().find, photos))
    for model in MODELS:
        recogniser = load_recogniser(f"deepface:{model}")
        embeddings = recogniser.embed(list(map(recogniser.crop, photos, faces)))
        assert distance_matrix(embeddings[::2], embeddings[1::2]).argmin(1).tolist() == [0, 1, 2, 3]


def test_the_records_name_the_files_that_deepface_asks_for():
    from deepface.modules.modeling import AVAILABLE_MODELS

    known = {model: ends["pytorch"] for model, ends in AVAILABLE_MODELS["facial_recognition"].items() if len(ends) > 1}
    assert known.keys() == DEEPFACE_FILES.keys()
    for model, client in known.items():
        record = store.record(*recogniser_models(f"deepface:{model}"))
        source = inspect.getsource(pkgutil.resolve_name(client.rpartition(".")[0]))
        assert f'file_name="{record.filename}"' in source and record.source in source


def test_missing_weights_are_reported_before_deepface_is_asked(tmp_path, monkeypatch):
    monkeypatch.setenv("SYNMORPH_MODELS", str(tmp_path))
    (tmp_path / "records.json").write_text('{"deepface-facenet": {"by_hand": true}}')
    with pytest.raises(SynmorphError, match=r"(?s)facenet_weights\.pth.*deepface_models"):
        prepare_recogniser("deepface:Facenet")


def test_an_unknown_model_lists_the_known_ones():
    with pytest.raises(SynmorphError, match=r"'deepface:Nothing'.*deepface:ArcFace"):
        prepare_recogniser("deepface:Nothing")
