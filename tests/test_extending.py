"""The examples in docs/extending.md, each added as that page says."""

import re
import sys
from pathlib import Path
from types import ModuleType

import numpy as np
import pytest

import synmorph
from synmorph.detectors.catalogue import DETECTORS, make_detector
from synmorph.detectors.model import save_model
from synmorph.faces.processing import smooth
from synmorph.generators.catalogue import GENERATORS
from synmorph.health.behaviour import ModelsToCheck, check_models
from synmorph.io.folder import Folder
from synmorph.morphing.catalogue import METHODS
from synmorph.recognition.catalogue import RECOGNISERS
from synmorph.runtime.catalogue import Entry
from synmorph.toolkit import Models, Toolkit

PAGE = Path(__file__).parents[1] / "docs" / "extending.md"
CATALOGUES = {"METHODS": METHODS, "DETECTORS": DETECTORS, "GENERATORS": GENERATORS, "RECOGNISERS": RECOGNISERS}


@pytest.fixture(autouse=True)
def extended(monkeypatch):
    examples = re.findall(r"```python\n# (\S+)\.py\n# In (\w+): (.*?)\n(.*?)```", PAGE.read_text(), re.DOTALL)
    for file, catalogue, line, code in examples:
        module = ModuleType(file.replace("/", "."))
        exec(code, vars(module))
        monkeypatch.setitem(sys.modules, module.__name__, module)
        [(name, entry)] = eval(f"{{{line}}}", {"Entry": Entry}).items()
        monkeypatch.setitem(CATALOGUES[catalogue].entries, name, entry)


def test_the_morph_method(portraits):
    a, b = portraits[2:]
    moved, blended = (np.abs(synmorph.morph(a, b, method=m).astype(int) - a).mean() for m in ("shape-only", "opencv"))
    assert 0 < moved < blended


def test_the_detector(portraits, toolkit, tmp_path):
    save_model(Folder(tmp_path), "softness", make_detector("softness", {}, toolkit), {}, 0.5, {})
    sharp, soft = synmorph.score([portraits[0], smooth(portraits[0], np.random.default_rng(0))], model=tmp_path)
    assert sharp["score"] < soft["score"]


def test_the_generator_and_the_recogniser():
    checks = check_models(Toolkit(), Models(generator="exact"), ModelsToCheck(recognisers=["mirrored"]))
    assert {"exact", "mirrored"} <= {check.name for check in checks if check.status == "ok"}
