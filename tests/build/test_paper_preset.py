import json
import os
import subprocess
from dataclasses import replace

import pandas as pd
import yaml

from synmorph.generators import stylegan2
from synmorph.generators.calibration import prior
from synmorph.generators.directions import Directions
from synmorph.weights import download, store
from tests.conftest import SYNMORPH
from tests.paper_models import write_paper_store

OPENED = {
    "check_models": False,
    "identities": {"count": 3, "min_distance": 0},
    "passport": {"max_angle": 180, "min_eye_opening": 0, "max_bridge_edge": 999},
    "mated": {"max_distance": 2, "ifgs": {"count": 1}, "ifgd": {"count": 1}, "frpca": {"count": 1}},
    "morphs": {"mipgan": {"steps": 1, "size": 256}},
}


def test_the_dry_run_needs_no_model(run, tmp_path, monkeypatch):
    monkeypatch.setenv("SYNMORPH_MODELS", str(tmp_path / "none"))
    plan = run("build", tmp_path / "out", "--preset", "paper", "--dry-run", "--json").json
    assert (plan["identities"], plan["morphs"], plan["hours"]) == (2350, {"ubo": 115_450, "mipgan": 115_450}, None)
    assert not list(tmp_path.iterdir())


def test_without_the_weights_it_lists_each_file_and_its_source(run, tmp_path, monkeypatch):
    def unreachable(*_, **__):
        raise download.requests.ConnectionError

    monkeypatch.setattr(download.requests, "get", unreachable)
    monkeypatch.setenv("SYNMORPH_MODELS", str(tmp_path / "none"))
    outcome = run("build", tmp_path / "out", "--preset", "paper")
    assert outcome.code == 1 and not (tmp_path / "out").exists()
    for name in ("stylegan2", "vggface2", "mtcnn-onet", "img2pose", "arcface", "vgg16"):
        assert store.record(name).filename in outcome.stderr and store.record(name).source in outcome.stderr


def test_every_stage_runs_through_the_papers_models(tmp_path, monkeypatch):
    write_paper_store(tmp_path / "models")
    monkeypatch.setenv("SYNMORPH_MODELS", str(tmp_path / "models"))
    # Seeded weights have no attributes to find, so the principal components stand in for them.
    probe, mean, components = prior(stylegan2.load())
    shipped = Directions.read()
    normals = 100 * components[: len(shipped.names)] / (components[: len(shipped.names)] ** 2).sum(1, keepdims=True)
    directions = replace(shipped, mapped_probe=probe, mean=mean, components=components, normals=normals)
    (tmp_path / "directions.npz").write_bytes(directions.to_bytes())
    (tmp_path / "opened.yaml").write_text(
        yaml.dump(OPENED | {"models": {"directions": str(tmp_path / "directions.npz")}})
    )

    def command(*arguments):
        options = {"stdout": subprocess.PIPE, "check": True, "env": os.environ, "cwd": tmp_path}
        return json.loads(subprocess.run([*SYNMORPH, *arguments, "--workers", "1", "--json"], **options).stdout)

    built = command("build", "out", "--preset", "paper", "--config", "opened.yaml")
    assert set(built["counts"]) == {"base", "ifgs", "ifgd", "frpca", "ubo", "mipgan"}
    used = json.loads((tmp_path / "out" / "dataset.json").read_text())["models"]
    assert {"stylegan2", "vggface2", "img2pose", "arcface", "vgg16"} <= set(used) and "sface" not in used
    assert pd.read_parquet(tmp_path / "out" / "latents")["vector"].map(len).max() > 512, "MIPGAN works in W+"

    (tmp_path / "t.json").write_text(
        json.dumps({f"deepface:{name}": {"distance": 0.5} for name in ("ArcFace", "Facenet", "VGG-Face")})
    )
    report = command("evaluate", "out", "--thresholds", "t.json")
    assert len(report["attack"]["recognisers"]) == 4 and "faceqnet" in report["quality"]["medians"]["mipgan"]
