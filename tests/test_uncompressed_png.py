import cv2
import numpy as np
import pytest

from synmorph.io.uncompressed_png import AFTER_HEADER, OPENCV_OPTIONS, chunk, uncompressed_png


@pytest.mark.parametrize("shape", [(1, 1), (3, 7), (5, 30000), (901, 677), (1024, 1024)])
def test_the_bytes_are_opencvs_own(shape):
    image = np.random.default_rng(0).integers(0, 256, (*shape, 3), np.uint8)[:, ::-1]
    theirs = cv2.imencode(".png", image[..., ::-1], OPENCV_OPTIONS)[1].tobytes()
    note = b"".join(chunk(b"tEXt", b"Title\0a face"))
    ours = uncompressed_png(image, note)
    assert ours == theirs[:AFTER_HEADER] + note + theirs[AFTER_HEADER:]
    assert np.array_equal(cv2.imdecode(np.frombuffer(ours, np.uint8), cv2.IMREAD_COLOR_RGB), image)
