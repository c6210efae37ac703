"""Other people's results, to draw beside ours."""

import numpy as np

SOTAMD_NAME = "SOTAMD, digital"
SOTAMD_CREDIT = (
    "Ferrara, Franco, Maltoni and Busch, 'Morphing Attack Potential', IWBF 2022: 2,045 digital morphs of real people, "
    "10 probes a parent, against ArcFace, Dlib, Facenet and VGG-Face at the authors' thresholds. "
    "Other recognisers and thresholds give other figures."
)
SOTAMD_MORPHS = 2045
SOTAMD_COUNTS = (
    (828, 360, 139, 29),
    (683, 271, 97, 17),
    (619, 226, 75, 12),
    (554, 181, 55, 6),
    (500, 144, 44, 4),
    (413, 120, 33, 1),
    (347, 103, 24, 0),
    (299, 85, 20, 0),
    (251, 61, 7, 0),
    (174, 45, 1, 0),
)
"""What the authors' script gives for their score set D, which they say reproduces their Table IV."""

SOTAMD_MAP = np.array(SOTAMD_COUNTS) / SOTAMD_MORPHS
