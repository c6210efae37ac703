"""Real jobs on the one-machine cluster, under Ray's own autoscaler."""

import json
import os
import re
import subprocess
import sys
import threading
from contextlib import suppress
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import psutil
import pytest
import requests
import yaml

from cluster.one_machine import one_machine_cluster
from synmorph.api.verifying import verify
from synmorph.datasets.dataset import Dataset
from synmorph.io.png import encode_png
from synmorph.weights import store
from tests.conftest import QUICK, SYNMORPH, TINY, slow
from tests.detector_models import write_tiny_models
from tests.waiting import eventually, free_port

ROOT = Path(__file__).parents[2]
KEY = "open-sesame"


@pytest.fixture(scope="module")
def autoscaling():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SYNMORPH_API_KEY", KEY)
        patch.setenv("RAY_health_check_period_ms", "1000")  # a killed node is missed sooner
        with one_machine_cluster(nodes=2, idle_s=8) as started:
            yield started


@pytest.fixture
def store_without_yunet(tmp_path_factory):
    """A node's own store. It lacks one model, whose publisher is a server on loopback."""
    folder, lacking = tmp_path_factory.mktemp("store"), store.path("yunet")
    for file in set(store.root().glob("[!.]*")) - {lacking, store.root() / "records.json"}:
        (folder / file.name).symlink_to(file)
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=store.root())) as server:
        source = f"http://127.0.0.1:{server.server_port}/{lacking.name}"
        (folder / "records.json").write_text(json.dumps({"yunet": {"source": source}}))
        threading.Thread(target=server.serve_forever).start()
        yield folder
        server.shutdown()


def as_client(cluster):
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("RAY_")}
    return inherited | cluster.client_environment


def submit(cluster, *arguments, **variables):
    command = [Path(sys.executable).with_name("ray"), "job", "submit", *map(str, arguments)]
    environment = as_client(cluster) | variables
    return subprocess.Popen(
        command, cwd=ROOT, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    )


def ended(job, code=0):
    log = job.communicate()[0]
    assert job.returncode == code, log
    return log


def raylet_at_work(cluster):
    for process in cluster.head.children(recursive=True):
        with suppress(psutil.Error):
            if " ".join(process.cmdline()).startswith("ray::Worker.run"):
                return process.parent()
    return None


def test_a_job_without_the_token_is_refused(autoscaling):
    assert "uthentication" in ended(submit(autoscaling, "--", "true", RAY_AUTH_MODE="disabled"), code=1)
    wrong = {"Authorization": "Bearer wrong"}
    assert requests.post(f"{autoscaling.url}/api/jobs/", json={"entrypoint": "true"}, headers=wrong).status_code == 403
    assert autoscaling.get("/api/jobs/") == []


def test_a_build_scales_up_loses_a_node_gives_the_same_dataset_and_scales_down(
    autoscaling, tiny_dataset, store_without_yunet, tmp_path
):
    assert len(autoscaling.nodes()) == 1
    options = ["--config", TINY, "--methods=ubo", "--set=mated.kinds=ifgs"]
    for_nodes = json.dumps({"env_vars": {"SYNMORPH_MODELS": str(store_without_yunet)}})
    command = ["env", f"SYNMORPH_MODELS={store.root()}", "synmorph", "build", tmp_path, *options]
    job = submit(autoscaling, "--runtime-env-json", for_nodes, "--", *command)
    eventually(lambda: len(autoscaling.nodes()) == 3 or job.poll() is not None)
    raylet = eventually(lambda: ended(job) if job.poll() is not None else raylet_at_work(autoscaling))
    assert raylet.name() == "raylet"
    raylet.kill()
    assert "A worker was lost" in ended(job)

    plain = Dataset(tiny_dataset).manifest.query("kind in ('base', 'ifgs', 'control') or method == 'ubo'")
    columns = ["id", "path", "identity", "identity_b", "split", "sha256"]
    assert Dataset(tmp_path).manifest[columns].to_csv(index=False) == plain[columns].to_csv(index=False)
    assert verify(tmp_path).ok
    assert (store_without_yunet / store.path("yunet").name).is_file()
    eventually(lambda: len(autoscaling.nodes()) == 1)


@pytest.mark.skipif(sys.platform != "linux", reason="needs /proc")
def test_a_folder_that_the_nodes_do_not_share_is_refused(autoscaling, tmp_path):
    # To each process, this path is another folder.
    script = f"cd {tmp_path} && python -m synmorph build /proc/self/cwd/out --config {QUICK}"
    assert "does not see /proc/self/cwd/out" in ended(submit(autoscaling, "--", "sh", "-c", script), code=1)
    assert not list(tmp_path.rglob("*.png"))


@slow
def test_a_job_from_the_working_folder_evaluates_and_trains(autoscaling, dataset_copy, tmp_path):
    script = (
        "python -c 'import synmorph.actors.pool as pool; print(pool.__file__)' && "
        f"python -m synmorph evaluate {dataset_copy} && "
        f"python -m synmorph train {dataset_copy} --detector ddfr -o {tmp_path}/model"
    )
    log = ended(submit(autoscaling, "--working-dir", ".", "--", "sh", "-c", script))
    assert re.search(r"working_dir_files/\w+/synmorph/actors/pool.py", log)
    assert (dataset_copy / "report" / "report.html").exists()
    assert json.loads((tmp_path / "model" / "model.json").read_text())["detector"] == "ddfr"


@slow
def test_the_ray_services_own_config_serves_behind_its_key(autoscaling, portraits, tmp_path, request):
    manifest = yaml.safe_load((ROOT / "cluster" / "kuberay" / "ray-service.yaml").read_text())
    config = yaml.safe_load(manifest["spec"]["serveConfigV2"])
    config |= {"proxy_location": "HeadOnly", "http_options": {"host": "127.0.0.1", "port": (port := free_port())}}
    patient = {"score.timeout_s": 600, "morph.timeout_s": 600}
    config["applications"][0]["args"] |= {"models": list(map(str, write_tiny_models(tmp_path))), **patient}
    token = {"Authorization": f"Bearer {autoscaling.token_file.read_text()}"}
    applications = f"{autoscaling.url}/api/serve/applications/"
    request.addfinalizer(lambda: requests.delete(applications, headers=token))  # its replicas hold the nodes' cores
    requests.put(applications, json=config, headers=token).raise_for_status()

    def settled():
        app = autoscaling.get("/api/serve/applications/")["applications"]["synmorph"]
        return app["status"] != "DEPLOYING" and app

    assert (app := eventually(settled))["status"] == "RUNNING", app
    url, key = f"http://127.0.0.1:{port}", {"Authorization": f"Bearer {KEY}"}
    a, b = (encode_png(portrait, None) for portrait in portraits[:2])
    assert requests.post(f"{url}/v1/score", files={"image": a}).status_code == 401
    assert 0 <= requests.post(f"{url}/v1/score", files={"image": a}, headers=key).json()["score"] <= 1
    assert requests.post(f"{url}/v1/morph", files={"a": a, "b": b}, headers=key).content.startswith(b"\x89PNG")
    for path in ("/", "/assets/page/page.js", "/docs", "/readyz"):
        assert requests.get(url + path).status_code == 200


def test_a_command_joins_by_address_and_names_one_that_does_not_answer(autoscaling, tmp_path):
    def dry_run(address):
        command = [*SYNMORPH, "build", tmp_path, "--config", QUICK, "--dry-run", "--json", "--address", address]
        return subprocess.run(command, env=as_client(autoscaling), capture_output=True, text=True, timeout=240)

    # On the way, it learns from the autoscaler that this cluster can get no GPU.
    assert json.loads(dry_run(autoscaling.address).stdout)["hours"] > 0
    assert "Cannot join the Ray cluster" in dry_run(f"127.0.0.1:{free_port()}").stderr
