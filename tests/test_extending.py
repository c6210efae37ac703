"""The examples in docs/extending.md, each added as that page says."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from types import ModuleType

import numpy as np
import pytest
import requests

import synmorph
from benchmarks.service_process import running_service
from synmorph.detectors.catalogue import DETECTORS, make_detector
from synmorph.detectors.model import save_model
from synmorph.faces.photo import read_photo
from synmorph.faces.processing import smooth
from synmorph.generators.catalogue import GENERATORS
from synmorph.health.behaviour import ModelsToCheck, check_models
from synmorph.io.folder import Folder
from synmorph.recognition.catalogue import RECOGNISERS
from synmorph.runtime.catalogue import Entry
from synmorph.toolkit import Models, Toolkit
from synmorph.weights import store

PAGE = Path(__file__).parents[1] / "docs" / "extending.md"
CATALOGUES = {"DETECTORS": DETECTORS, "GENERATORS": GENERATORS, "RECOGNISERS": RECOGNISERS}


EXAMPLES = {
    catalogue: (file, line, code)
    for file, catalogue, line, code in re.findall(
        r"```python\n# (\S+)\.py\n# In (\w+): (.*?)\n(.*?)```", PAGE.read_text(), re.DOTALL
    )
}
EVERY_USE = """
import pathlib, synmorph
from tests.conftest import QUICK, tasks_in_process
from synmorph.toolkit import Toolkit

synmorph.import_models("files")
settings = {"identities.count": 3, "mated.kinds": "ifgd", "morphs.graded.texture": 0.3}
data = synmorph.build("set", config=QUICK, methods="graded", settings=settings, resources=synmorph.Resources(1))
[row] = data.manifest.query("method == 'graded'").to_dict("records")
assert row["alpha_texture"] == 0.3 and data.image(row["path"]).max() <= 127 and "levels" in data.info.models
a, b = (f"set/{path}" for path in data.manifest["path"][:2])
assert synmorph.morph(a, b, method="graded").max() <= 127
with tasks_in_process(Toolkit()):
    assert "graded" in synmorph.evaluate("set", recognisers=["sface"], quality=[])["attack"]["types"]
assert "graded" in pathlib.Path("set/report/report.html").read_text()
"""


@pytest.fixture(autouse=True)
def extended(monkeypatch):
    for name, catalogue in CATALOGUES.items():
        file, line, code = EXAMPLES[name]
        module = ModuleType(file.replace("/", "."))
        exec(code, vars(module))
        monkeypatch.setitem(sys.modules, module.__name__, module)
        [(name, entry)] = eval(f"{{{line}}}", {"Entry": Entry}).items()
        monkeypatch.setitem(catalogue.entries, name, entry)


def test_one_file_and_one_line_give_a_morph_method_everywhere(tmp_path, monkeypatch):
    file, line, code = EXAMPLES["METHODS"]
    shutil.copytree(PAGE.parents[1] / "synmorph", tmp_path / "synmorph")
    (tmp_path / f"{file}.py").write_text(code)
    catalogue = tmp_path / "synmorph/morphing/catalogue.py"
    catalogue.write_text(catalogue.read_text().replace("    {\n", f"    {{\n        {line}\n"))

    (tmp_path / "files").mkdir()
    np.save(tmp_path / "files/levels.npy", np.arange(256, dtype=np.uint8) // 2)
    shutil.copytree(store.root(), tmp_path / "models", copy_function=os.symlink, ignore=shutil.ignore_patterns(".*"))
    monkeypatch.setenv("SYNMORPH_MODELS", str(tmp_path / "models"))
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join(map(str, (tmp_path, PAGE.parents[1]))))
    monkeypatch.chdir(tmp_path)
    subprocess.run([sys.executable, "-c", EVERY_USE], check=True)

    a, b = (file.read_bytes() for file in sorted(tmp_path.glob("set/images/base/*/*.png"))[:2])
    with running_service("--set", "models=[]", "--set", "morph.min_replicas=0") as service:
        answer = requests.post(f"{service.url}/v1/morph", files={"a": a, "b": b}, data={"method": "graded"})
    assert answer.status_code == 200 and read_photo(answer.content).max() <= 127


def test_the_detector(portraits, toolkit, tmp_path):
    save_model(Folder(tmp_path), "softness", make_detector("softness", {}, toolkit), {}, 0.5, {})
    sharp, soft = synmorph.score([portraits[0], smooth(portraits[0], np.random.default_rng(0))], model=tmp_path)
    assert sharp["score"] < soft["score"]


def test_the_generator_and_the_recogniser():
    checks = check_models(Toolkit(), Models(generator="exact"), ModelsToCheck(recognisers=["mirrored"]))
    assert {"exact", "mirrored"} <= {check.name for check in checks if check.status == "ok"}
