import cv2
import numpy as np

from benchmarks.evidence import partly_morphed, whole_morph
from synmorph.faces.acquisition import acquire
from synmorph.faces.processing import grain


def one_region_morphed(toolkit, portraits, region):
    """Give two generated faces a camera's noise, and morph one region of the first with the second."""
    rng = np.random.default_rng(0)
    small = (cv2.resize(portrait, (640, 640), interpolation=cv2.INTER_AREA) for portrait in portraits[:2])
    host, guest = (acquire(toolkit.face_locator, grain(image, rng, 2), "") for image in small)
    return partly_morphed(host, whole_morph(host, guest, tool=1), [region])
