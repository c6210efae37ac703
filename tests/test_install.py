"""The package as users install it, away from the checkout. It borrows this environment's dependencies."""

import json
import subprocess
import sys
import tomllib
from importlib import metadata
from pathlib import Path

import pytest
import requests
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from benchmarks.service_process import running_service
from tests.conftest import SYNMORPH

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
