"""The recognisers that can be named in a config or on the command line.

Besides the catalogue's names, a name can be the path of an ONNX file, or `package.module:Class`.
"""

import pkgutil
from pathlib import Path

from synmorph.errors import SynmorphError
from synmorph.recognition.protocol import Recogniser
from synmorph.runtime.catalogue import Catalogue, Entry
from synmorph.weights import store
from synmorph.weights.records import DEEPFACE_FILES

_DEEPFACE = {"Dlib": "dlib", "SFace": "sface"} | {model: f"deepface-{model.lower()}" for model in DEEPFACE_FILES}

RECOGNISERS: Catalogue[Recogniser] = Catalogue(
    "recogniser",
    {
        "sface": Entry("synmorph.recognition.sface:load", ("sface",)),
        "dlib": Entry("synmorph.recognition.dlib_resnet:load", ("dlib",)),
        "arcface": Entry("synmorph.recognition.arcface:load", ("arcface",)),
        "vggface2": Entry("synmorph.recognition.vggface2:load", ("vggface2", "mtcnn-pnet", "mtcnn-rnet", "mtcnn-onet")),
        **{
            f"deepface:{model}": Entry("synmorph.recognition.deepface_models:DeepFaceRecogniser", (record,))
            for model, record in _DEEPFACE.items()
        },
    },
)


def load_recogniser(name: str, device: str = "cpu") -> Recogniser:
    if name.startswith("deepface:"):
        return RECOGNISERS.load(name, name.removeprefix("deepface:"), *recogniser_models(name), device)
    if not _is_own(name):
        return RECOGNISERS.load(name, device)
    if name.endswith(".onnx"):
        from synmorph.recognition.own_onnx import OnnxRecogniser

        return OnnxRecogniser(_onnx_file(name), device)
    return _load_class(name, device)


def recogniser_models(name: str) -> tuple[str, ...]:
    """Return the store's files that the recogniser needs. An unknown name is an error."""
    if not _is_own(name):
        return RECOGNISERS[name].models
    if name.endswith(".onnx"):
        _onnx_file(name)
    return ()


def prepare_recogniser(name: str) -> None:
    """Fetch its files, or try out a user's own, so that a fault shows once and before any worker starts."""
    store.require(recogniser_models(name))
    if _is_own(name):
        load_recogniser(name)


def _is_own(name: str) -> bool:
    return name.endswith(".onnx") or (":" in name and not name.startswith("deepface:"))


def _onnx_file(name: str) -> Path:
    file = Path(name).expanduser()
    if not file.is_file():
        raise SynmorphError(f"The recogniser {name} is not a file.")
    return file


def _load_class(name: str, device: str) -> Recogniser:
    try:
        recogniser = pkgutil.resolve_name(name)(device)
    except Exception as error:  # the user's own code may raise anything
        raise SynmorphError(
            f"The recogniser {name} cannot be loaded ({type(error).__name__}: {error}). "
            "Its module must be installed or on PYTHONPATH, and its class must take the device."
        ) from error
    if lacking := [member for member in ("metric", "fingerprint", "crop", "embed") if not hasattr(recogniser, member)]:
        raise SynmorphError(f"The recogniser {name} lacks {', '.join(lacking)}.")
    if recogniser.metric not in ("cosine", "euclidean"):
        raise SynmorphError(f"The metric of {name} must be 'cosine' or 'euclidean', not {recogniser.metric!r}.")
    return recogniser
