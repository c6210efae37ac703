"""Real model folders that take a second to make, for tests of whatever loads one. They have learnt nothing."""

from pathlib import Path

import numpy as np

from synmorph.detectors.detector import make_detector
from synmorph.detectors.methods.siamese import Siamese
from synmorph.detectors.model import save_model
from synmorph.io.folder import Folder
from synmorph.toolkit import Toolkit


def write_tiny_models(folder: Path) -> tuple[Path, Path]:
    """A single-image model (`siamese`) and a differential one (`distance`), in subfolders of `folder`."""
    single, differential, toolkit = folder / "single", folder / "differential", Toolkit()
    siamese = Siamese(toolkit, Siamese.Settings(backbone="resnet18.a1_in1k", size=64))
    siamese.build(pretrained=True)
    template = siamese.embed(np.random.default_rng(0).integers(0, 256, (4, 64, 64, 3), np.uint8))
    save_model(Folder(single), "siamese", siamese, siamese.state() | {"template": template}, 0.5, {})
    save_model(Folder(differential), "distance", make_detector("distance", {}, toolkit), {}, 0.3, {})
    return single, differential
