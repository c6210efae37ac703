"""The package as users install it, away from the checkout. It borrows this environment's dependencies."""

import json
import subprocess
import sys
import tomllib
import zipfile
from importlib import metadata
from pathlib import Path

import pytest
import requests
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from benchmarks.service_process import running_service
from tests.conftest import SYNMORPH, slow

ROOT = Path(__file__).parents[1]


def call(*command):
    return subprocess.run(command, stdout=subprocess.PIPE, check=True, text=True).stdout


@pytest.mark.skipif(not (ROOT / ".git").exists(), reason="this is not a git checkout")
def test_an_installed_copy_builds_scores_and_serves(tmp_path, monkeypatch):
    pip = [sys.executable, "-m", "pip", "--quiet"]
    monkeypatch.chdir(tmp_path)
    call(*pip, "wheel", "--no-deps", f"git+{ROOT.as_uri()}")
    call(*pip, "install", "--no-deps", "--target", "site", *tmp_path.glob("*.whl"))
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site"))
    assert call(sys.executable, "-c", "import synmorph.serve as s; print(s.__file__)").startswith(str(tmp_path))

    few = ["--identities=2", "--methods=ubo", "--set=mated.kinds=[]", "--set=check_models=false", "--workers=1"]
    assert json.loads(call(*SYNMORPH, "build", "set", "--preset=demo", *few, "--json"))["identities"] == 2
    photo = next(tmp_path.glob("set/images/base/*/*.png"))
    [printed] = json.loads(call(*SYNMORPH, "score", photo, "--json"))
    with running_service("--no-morph") as service:
        assert "<form" in requests.get(service.url).text
        files = {"image": photo.read_bytes()}
        assert requests.post(f"{service.url}/v1/score", files=files).json()["score"] == pytest.approx(printed["score"])
        assert not requests.post(f"{service.url}/v1/score", files=files | {"probe": files["image"]}).json()["is_morph"]


def test_every_dependency_has_a_floor_and_a_pin_that_debians_python_can_install():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    lines = [line for line in (ROOT / "constraints.txt").read_text().splitlines() if not line.startswith("#")]
    pins = {canonicalize_name(name): version for name, version in (line.split("==") for line in lines)}
    for requirement in map(Requirement, project["dependencies"]):
        assert any(bound.operator in (">=", "==") for bound in requirement.specifier), requirement
        assert requirement.name == "pip" or pins[canonicalize_name(requirement.name)] in requirement.specifier
    for installed in metadata.distributions():
        if pins.get(canonicalize_name(installed.name)) == installed.version:
            assert "3.11.2" in Requirement(f"python{installed.metadata.get('Requires-Python', '')}").specifier


@slow
def test_swapping_faiss_twice_leaves_one_whole_build(tmp_path, monkeypatch):
    """Two small wheels stand for the builds. As the real ones do, they install the same file."""
    for build in ("cpu", "gpu"):
        with zipfile.ZipFile(tmp_path / f"faiss_{build}-1.15.1-py3-none-any.whl", "w") as wheel:
            about = f"faiss_{build}-1.15.1.dist-info"
            wheel.writestr("faiss/__init__.py", f"IndexFlatIP = {build!r}")
            wheel.writestr(f"{about}/METADATA", f"Metadata-Version: 2.1\nName: faiss-{build}\nVersion: 1.15.1\n")
            wheel.writestr(f"{about}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
            wheel.writestr(f"{about}/RECORD", "".join(f"{name},,\n" for name in [*wheel.namelist(), f"{about}/RECORD"]))
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", str(tmp_path))
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    call(sys.executable, "-m", "venv", tmp_path / "venv")
    python, swap = tmp_path / "venv" / "bin" / "python", ROOT / "docker" / "swap-faiss"
    for _ in range(2):
        call(python, "-m", "pip", "install", "faiss-cpu")  # as installing synmorph does
        call("sh", swap, python, "gpu")
        assert call(python, "-c", "import faiss; print(faiss.IndexFlatIP)") == "gpu\n"
    call("sh", swap, python, "none")
    assert not list(tmp_path.glob("venv/lib/*/site-packages/faiss*"))
