"""`synmorph serve` as users run it, on Ray."""

import ipaddress
import json
import shutil
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import cv2
import psutil
import pytest
from requests import ReadTimeout, get, post

from benchmarks.service_process import running_service
from synmorph.api.scoring import score
from synmorph.faces.photo import read_photo
from synmorph.io.png import encode_png
from tests.waiting import eventually


@pytest.fixture(scope="module")
def service(models):
    limits = ["--set=score.queue=4", "--set=score.timeout_s=600", "--set=score.max_replicas=1"]
    limits += ["--set=morph.timeout_s=600", "--set=morphing.morphs.projection_steps=0"]
    limits += ["--set=morphing.morphs.mipgan.steps=100000"]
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
        for key in ("is_morph", "verdict", "threshold", "model"):
            assert served[key] == printed[key] == returned[key]


def test_a_photo_that_is_reduced_gets_one_score_too(service, models, portraits, tmp_path):
    cv2.imwrite(large := tmp_path / "large.jpg", cv2.resize(portraits[0][..., ::-1], (4000, 4000)))
    served = post(f"{service.url}/v1/score", files={"image": large.read_bytes()}).json()
    assert served["score"] == pytest.approx(score(large, model=models[0])[0]["score"], abs=1e-5)
    morph = post(f"{service.url}/v1/morph", files={"a": large.read_bytes(), "b": large.read_bytes()})
    assert read_photo(morph.content).shape == (2000, 2000, 3)


def test_a_slow_morph_stops_when_its_client_leaves(service, small_photos):
    """This `mipgan` would run for days, and `latent` shares its one replica."""

    def morph(method, wait_s):
        files = {"a": small_photos[0], "b": small_photos[1]}
        return post(f"{service.url}/v1/morph", {"method": method}, files=files, timeout=(60, wait_s))

    assert morph("latent", 600).status_code == 200
    for _ in range(2):
        with pytest.raises(ReadTimeout):
            morph("mipgan", 2)
    eventually(lambda: 'synmorph_queue_length{lane="generate"} 0.0' in get(f"{service.url}/metrics").text)
    assert morph("latent", 600).status_code == 200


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


def test_a_replica_that_cannot_start_gives_its_cause(models, tmp_path):
    (copy := shutil.copytree(models[1], tmp_path / "copy")).joinpath("model.json").write_text(
        json.dumps(json.loads((copy / "model.json").read_text()) | {"encoding": "embeddings-0"})
    )
    cause = "Error: A replica cannot start in the score lane: .* was trained with another file for its recogniser"
    with pytest.raises(RuntimeError, match=cause), running_service("--model", copy, "--no-morph"):
        pass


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
