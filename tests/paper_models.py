"""A models folder in which the `paper` preset runs: the real default files, and seeded weights for the rest."""

import json
from pathlib import Path

import numpy as np

from synmorph.faces import mtcnn
from synmorph.weights import store
from synmorph.weights.records import RECORDS
from tests.publishers import torch_files
from tests.publishers.keras_file import write_faceqnet
from tests.publishers.nvidia_file import face_drawing_state, write_stylegan2
from tests.publishers.onnx_file import write_arcface


def write_paper_store(folder: Path) -> None:
    """Call this before pointing SYNMORPH_MODELS at `folder`: it reads the default models from the store in use.

    The generator draws 256 px variations of one blurred face, so a build needs its filters opened.
    """
    folder.mkdir(parents=True, exist_ok=True)
    for name, record in RECORDS.items():
        if record.default:
            (folder / record.filename).symlink_to(store.path(name))

    writers = {
        "stylegan2": lambda file: write_stylegan2(file, face_drawing_state()),
        "vggface2": torch_files.write_vggface2,
        "arcface": write_arcface,
        "img2pose": lambda file: torch_files.write_img2pose(file, channels=8, width=16),
        "img2pose-mean": lambda file: np.save(file, torch_files.POSE_MEAN),
        "img2pose-stddev": lambda file: np.save(file, torch_files.POSE_STDDEV),
        "vgg16": torch_files.write_vgg16,
        "faceqnet": write_faceqnet,
        **dict.fromkeys(mtcnn.MODELS, torch_files.write_mtcnn),
        **dict.fromkeys(torch_files.DEEPFACE_NETWORKS, torch_files.write_deepface),
    }
    records = {}
    for name, write in writers.items():
        write(file := folder / RECORDS[name].filename)
        records[name] = {"size": file.stat().st_size, "sha256": store.file_sha256(file), "publisher": "seeded noise"}
    (folder / "records.json").write_text(json.dumps(records))
