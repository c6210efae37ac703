"""From a photo's file to its embedding, against deepface with YuNet and the same recogniser."""

import os
import tempfile
from pathlib import Path

import PIL.Image

from benchmarks.bench import Bench, Result, in_turns
from synmorph.faces.acquisition import acquire
from synmorph.recognition.deepface_models import place_weights
from synmorph.recognition.onnx_session import open_session
from synmorph.weights import store

PHOTOS = 8


def embedding(bench: Bench) -> list[Result]:
    with tempfile.TemporaryDirectory() as home:
        (weights := Path(home, ".deepface", "weights")).mkdir(parents=True)
        (weights / "face_detection_yunet_2023mar.onnx").symlink_to(store.path("yunet"))
        place_weights("Dlib", store.path("dlib"), weights)
        sface = place_weights("SFace", store.path("sface"), weights)
        os.environ.update(DEEPFACE_HOME=home, DEEPFACE_BACKEND_ENGINE="pytorch")
        from deepface import DeepFace

        DeepFace.build_model("SFace").model = open_session(
            sface, bench.device
        )  # its own would compete for the one core
        files = [f"{home}/{number}.jpg" for number in range(PHOTOS)]
        for file, face in zip(files, bench.faces(PHOTOS), strict=True):
            PIL.Image.fromarray(face.image).save(file, quality=92)

        def ours(name: str) -> None:
            recogniser, photos = (
                bench.toolkit.recogniser(name),
                (acquire(bench.toolkit.face_locator, file, file) for file in files),
            )
            recogniser.embed([recogniser.crop(photo.image, photo.face) for photo in photos])

        def race(model: str) -> list[float]:
            baseline = lambda: DeepFace.represent(files, model, detector_backend="yunet")  # noqa: E731
            return in_turns(baseline, lambda: ours(model.lower()), 4, PHOTOS)

        return [Result(f"Photo to embedding, {model}", "ms", *race(model)) for model in ("SFace", "Dlib")]
