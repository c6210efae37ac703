import cv2
import numpy as np

from synmorph.faces.processing import gate


def test_the_gate_camera_changes_light_and_detail_but_not_the_geometry(toolkit, portraits):
    image, face = portraits[0], toolkit.face_locator.find(portraits[0])
    for seed in range(3):
        captured = gate(image, np.random.default_rng(seed))
        assert captured.shape == image.shape and captured.dtype == np.uint8
        assert np.array_equal(captured, gate(image, np.random.default_rng(seed)))
        assert 12 < cv2.PSNR(captured, image) < 38
        assert np.abs(toolkit.face_locator.find(captured).eyes - face.eyes).max() < 4


def test_a_plain_wall_gets_uneven_light_and_fresh_noise():
    walls = np.stack([gate(np.full((203, 301, 3), 120, np.uint8), np.random.default_rng(seed)) for seed in range(12)])
    grey = walls.mean(3)
    light = np.stack([cv2.blur(wall, (15, 15)) for wall in grey])
    noise = (grey - light)[:, 8:-8, 8:-8].reshape(len(walls), -1)
    assert np.median(np.ptp(light, axis=(1, 2))) > 25
    assert 1 < np.median(noise.std(1)) < 6
    assert np.median(np.abs(np.corrcoef(noise))) < 0.05  # a few pairs share the edges of JPEG's blocks
