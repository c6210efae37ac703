import socket
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest
from requests import get, post

from synmorph.serve.engines import MorphRequest, ScoreRequest
from tests.waiting import eventually

MULTIPART = "multipart/form-data; boundary=x"


def open_request(url, *headers):
    """Send a request's headers and none of its body."""
    host = url.removeprefix("http://")
    connection = socket.create_connection(("127.0.0.1", int(host.partition(":")[2])), timeout=60)
    lines = ["POST /v1/score HTTP/1.1", f"Host: {host}", f"Content-Type: {MULTIPART}", *headers, "", ""]
    connection.sendall("\r\n".join(lines).encode())
    return connection


def status_before_the_body(url, *headers):
    with open_request(url, *headers) as connection:
        return int(connection.recv(4096).split()[1])


def test_a_key_guards_all_but_the_page_the_docs_and_health(start_app, photos):
    url = start_app(api_key="open-sesame")
    for path in ("/", "/docs", "/openapi.json", "/healthz", "/readyz", "/assets/page/page.js"):
        assert get(url + path).status_code == 200
    for path in ("/v1/info", "/metrics"):
        for offered in ("", "Bearer", "Bearer open", "Bearer öpen", "Basic open-sesame"):
            assert get(url + path, headers={"Authorization": offered}).status_code == 401
    assert status_before_the_body(url, "Content-Length: 100") == 401
    headers = {"Authorization": "Bearer open-sesame", "Host": "faces.example"}
    assert post(f"{url}/v1/score", files={"image": photos[0]}, headers=headers).status_code == 200


def test_other_sites_are_refused(start_app):
    url = start_app()
    for headers, status in [
        ({}, 200),
        ({"Origin": url}, 200),
        ({"Sec-Fetch-Site": "same-origin"}, 200),
        ({"Host": "localhost:8000"}, 200),
        ({"Host": "[::1]:8000"}, 200),
        ({"Origin": "https://other.example"}, 403),
        ({"Origin": "http://127.0.0.1:1"}, 403),
        ({"Origin": "null"}, 403),
        ({"Sec-Fetch-Site": "same-site"}, 403),
        ({"Host": "localhost.other.example", "Sec-Fetch-Site": "same-origin"}, 403),
    ]:
        assert get(f"{url}/v1/info", headers=headers).status_code == status, headers
    assert status_before_the_body(url, "Content-Length: 100", "Origin: https://other.example") == 403
    assert get(url, headers={"Sec-Fetch-Site": "cross-site"}).status_code == 200  # a link to the page


def test_large_and_slow_uploads_are_cut_off(start_app):
    url = start_app({"max_megabytes": 0.1})
    assert status_before_the_body(url, "Content-Length: 100001") == 413
    chunks = iter([b'--x\r\nContent-Disposition: form-data; name="image"; filename="a"\r\n\r\n', *[bytes(9000)] * 20])
    assert post(f"{url}/v1/score", chunks, headers={"Content-Type": MULTIPART}).status_code == 413
    assert status_before_the_body(start_app({"upload_timeout_s": 0.1}), "Content-Length: 100") == 408


def test_large_uploads_share_a_budget_that_small_ones_pass(start_app, small_photos):
    url = start_app({"upload_megabytes": 40})
    with open_request(url, "Content-Length: 30000000"):
        eventually(lambda: 'synmorph_queue_length{lane="score"} 1.0' in get(f"{url}/metrics").text)
        assert status_before_the_body(url, "Content-Length: 11000000") == 503
        assert post(f"{url}/v1/score", files={"image": small_photos[0]}).status_code == 200
    eventually(lambda: post(f"{url}/v1/score", files={"image": bytes(11_000_000)}).status_code == 422)


def test_no_upload_reaches_the_disk(start_app, photos, tmp_path, monkeypatch):
    url = start_app()
    assert len(photos[0]) > 1 << 20
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "absent"))  # no temporary file can be made
    assert post(f"{url}/v1/score", files={"image": photos[0]}).status_code == 200


@pytest.mark.parametrize(("lane", "method"), [("morph", "ubo"), ("generate", "mipgan")])
def test_a_full_queue_refuses_only_its_own_kind_and_recovers(start_app, jobs, photos, lane, method):
    url = start_app({f"{lane}.queue": 1}, gates={MorphRequest: (gate := threading.Event())})

    def morph(method):
        return post(f"{url}/v1/morph", {"method": method}, files={"a": b"junk", "b": b"junk"})

    with ThreadPoolExecutor() as client:
        held = client.submit(morph, method)
        try:
            eventually(lambda: f'synmorph_queue_length{{lane="{lane}"}} 1.0' in get(f"{url}/metrics").text)
            refused = morph(method)
            assert (refused.status_code, refused.headers["retry-after"]) == (503, "1")
            assert post(f"{url}/v1/score", files={"image": photos[0]}).status_code == 200
            quick = client.submit(morph, "opencv")
            eventually(lambda: quick.done() if lane == "morph" else len(jobs) == 2)
        finally:
            gate.set()
    assert quick.result().status_code == (503 if lane == "morph" else 422)
    assert held.result().status_code == morph(method).status_code == 422


def test_an_answer_that_takes_too_long_is_a_503_and_frees_its_place(start_app, jobs):
    url = start_app({"score.timeout_s": 0.1, "score.queue": 1}, gates={ScoreRequest: threading.Event()})
    for _ in range(2):
        answer = post(f"{url}/v1/score", files={"image": b"junk"})
        assert (answer.status_code, "within 0.1 s" in answer.json()["detail"]) == (503, True)
    assert [job.abandoned.is_set() for job in jobs] == [True, True]


@pytest.mark.parametrize("sent", [b"", b"POST /v1/score HTTP/1.1\r\nHost: local"])
def test_a_silent_connection_is_closed(start_app, sent):
    port = int(start_app({"idle_timeout_s": 0.1}).rpartition(":")[2])
    with socket.create_connection(("127.0.0.1", port), timeout=60) as connection, suppress(ConnectionResetError):
        connection.sendall(sent)
        assert connection.recv(1) == b""


def test_a_connection_that_waits_for_its_answer_stays_open(start_app):
    url = start_app({"idle_timeout_s": 1, "upload_timeout_s": 2}, gates={ScoreRequest: (gate := threading.Event())})
    threading.Timer(2.5, gate.set).start()
    assert post(f"{url}/v1/score", files={"image": b"junk"}).status_code == 422
