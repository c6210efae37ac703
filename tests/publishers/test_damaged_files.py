"""Where no hash is published, a damaged file reaches its reader. It must load, or be named."""

import numpy as np
import pytest

from synmorph.errors import SynmorphError
from synmorph.evaluation import faceqnet
from synmorph.faces import mtcnn
from synmorph.generators import stylegan2
from synmorph.recognition import arcface
from tests.publishers.keras_file import write_faceqnet
from tests.publishers.nvidia_file import generator_state, write_stylegan2
from tests.publishers.onnx_file import write_arcface
from tests.publishers.torch_files import write_mtcnn

FORMATS = {
    "stylegan2": (lambda file: write_stylegan2(file, generator_state([8, 8])), stylegan2.load),
    "arcface": (write_arcface, arcface.load),
    "faceqnet": (write_faceqnet, faceqnet.load),
    "mtcnn-pnet": (write_mtcnn, mtcnn.load),
}


@pytest.mark.parametrize("name", FORMATS)
def test_damage_gives_a_model_or_a_clear_error(name, slot):
    for stage in mtcnn.MODELS:
        write_mtcnn(slot(stage))
    (write, load), rng, refused = FORMATS[name], np.random.default_rng(0), 0
    write(file := slot(name))
    whole = np.fromfile(file, np.uint8)
    for turn in range(12):
        data = whole[: rng.integers(len(whole)) if turn % 4 == 0 else None].copy()
        data[rng.integers(-1500, 1500, 3) % len(data)] = rng.integers(0, 256, 3)  # the structure lies at the ends
        data.tofile(file)
        try:
            load()
        except SynmorphError as error:
            refused += 1
            assert file.name in str(error)
    assert refused
