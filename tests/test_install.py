"""The package as users install it, away from the checkout. It borrows this environment's dependencies."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
import requests

from benchmarks.service_process import running_service
from tests.conftest import SYNMORPH

ROOT = Path(__file__).parents[1]


def call(*command):
    return subprocess.run(command, stdout=subprocess.PIPE, check=True, text=True).stdout


@pytest.mark.skipif(not (ROOT / ".git").exists(), reason="this is not a git checkout")
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_copy_builds_scores_and_serves(source, tmp_path, monkeypatch):
    pip, target = [sys.executable, "-m", "pip", "--quiet"], f"git+{ROOT.as_uri()}"
    monkeypatch.chdir(tmp_path)
    if source == "wheel":
        call(*pip, "wheel", "--no-deps", target)
        [target] = tmp_path.glob("*.whl")
    call(*pip, "install", "--no-deps", "--target", "site", target)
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
