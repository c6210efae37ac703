"""`synmorph serve` as users run it, on Ray."""

import ipaddress
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import cv2
import psutil
import pytest
from requests import get, post

from benchmarks.service_process import running_service
from synmorph.api.scoring import score
from synmorph.io.png import encode_png
from tests.waiting import eventually


@pytest.fixture(scope="module")
def service(models):
    limits = ["--set=score.queue=4", "--set=score.timeout_s=600", "--set=score.max_replicas=1"]
    limits += ["--set=morph.timeout_s=600"]
    with running_service("--model", models[0], "--model", models[1], *limits) as service:
        yield service
        processes = service.processes()
    assert not [left for left in psutil.wait_procs(processes, 60)[1] if left.status() != psutil.STATUS_ZOMBIE]


def test_http_the_command_and_python_give_one_score(service, run, models, photos, tmp_path):
    (image := tmp_path / "image.png").write_bytes(photos[0])
    (probe := tmp_path / "probe.png").write_bytes(photos[1])
    for model, probes in zip(models, ([], [probe]), strict=True):
        files = {"image": photos[0]} | ({"probe": photos[1]} if probes else {})
        served = post(f"{service.url}/v1/score", files=files).json()
        [printed] = run("score", image, *(f"--probe={file}" for file in probes), "--model", model, "--json").json
        [returned] = score(image, *probes, model=model)
        assert [served["score"], printed["score"]] == pytest.approx([returned["score"]] * 2, abs=1e-5)
        assert served["is_morph"] == printed["is_morph"] == returned["is_morph"]


def test_large_photos_pass_both_ways(service, portraits):
    large = encode_png(cv2.resize(portraits[0], (2400, 2400), interpolation=cv2.INTER_CUBIC), None)
    answer = post(f"{service.url}/v1/morph", files={"a": large, "b": large})
    assert answer.status_code == 200
    assert len(answer.content) > 4 << 20  # gRPC's default limit


def test_every_listener_is_on_loopback(service):
    addresses = set()
    for process in service.processes():
        with suppress(psutil.NoSuchProcess):
            addresses |= {c.laddr.ip for c in process.net_connections() if c.status == psutil.CONN_LISTEN}
    assert addresses
    assert all(ipaddress.ip_address(address.removeprefix("::ffff:")).is_loopback for address in addresses)


def test_no_upload_reaches_a_log_or_rays_folder(service, photos):
    mark = "a-private-word"
    for content, status in ((photos[0] + mark.encode(), 200), (mark.encode() * 20_000, 422)):
        files = {"a": (mark, content), "b": (mark, photos[1])}
        assert post(f"{service.url}/v1/morph", files=files).status_code == status
    opened = [Path(file.path) for file in service.replicas("morph")[0].open_files()]
    session = next(file.parents[1] for file in opened if file.parent.name == "logs")
    assert not [
        file for file in (service.log, *session.rglob("*")) if file.is_file() and mark.encode() in file.read_bytes()
    ]


def test_a_killed_replica_is_replaced_and_overflow_is_refused_meanwhile(service, photos):
    def status(_=None):
        return post(f"{service.url}/v1/score", files={"image": photos[0]}).status_code

    [replica] = service.replicas("score")
    replica.kill()
    eventually(lambda: get(f"{service.url}/readyz").status_code == 503)
    with ThreadPoolExecutor(40) as clients:
        assert set(clients.map(status, range(40))) == {200, 503}
    assert status() == get(f"{service.url}/readyz").status_code == 200


def test_bad_options_are_refused_before_anything_starts(run, models, tmp_path, monkeypatch):
    monkeypatch.delenv("SYNMORPH_API_KEY", raising=False)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        for options, reason in [
            (["--host", "0.0.0.0"], "needs an API key"),
            (["--api-key", "clé"], "must be ASCII"),
            (["--no-morph", "--set", "models=[]"], "nothing to serve"),
            (["--model", tmp_path], "is not a trained model"),
            (["--model", models[0], "--model", f"{models[0]}/../single"], "at most one single-image"),
            (["--set", "score.queu=3"], "did you mean queue"),
            (["--set", "morph.min_replicas=99"], "more than max_replicas"),
            ([], "Cannot listen"),
        ]:
            outcome = run("serve", "--port", taken.getsockname()[1], *options)
            assert reason in outcome.stderr
