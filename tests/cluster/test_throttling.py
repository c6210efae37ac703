"""Against a loopback server that answers as S3 does, and counts requests."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from synmorph.errors import SynmorphError
from synmorph.io import object_storage
from synmorph.io.folder import Folder


class Bucket(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_PUT(self):
        self.skip_body()
        self.server.requests.append((self.command, self.path, self.client_address))
        status, code = self.server.refusals.pop() if self.server.refusals else (200, None)
        body = f"<Error><Code>{code}</Code><Message>No.</Message></Error>".encode() if code else b""
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    do_POST = do_PUT

    def skip_body(self):
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        chunk = self.headers.get("Transfer-Encoding") == "chunked"
        while chunk:
            chunk = int(self.rfile.readline(), 16)
            self.rfile.read(chunk + 2)

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Bucket) as server:
        server.requests, server.refusals, server.block_on_close = [], [], False
        for name, value in {
            "AWS_ACCESS_KEY_ID": "name",
            "AWS_SECRET_ACCESS_KEY": "secret",
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_ENDPOINT_URL_S3": f"http://127.0.0.1:{server.server_port}",
        }.items():
            monkeypatch.setenv(name, value)
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


def test_a_write_is_one_request_and_a_process_has_one_client(server):
    for name in ("first", "second"):
        Folder(f"s3://faces/{name}").write("image.png", bytes(3 << 20))
    methods, paths, connections = zip(*server.requests, strict=True)
    assert methods == ("PUT", "PUT") and paths == ("/faces/first/image.png", "/faces/second/image.png")
    assert len(set(connections)) == 1


def test_throttling_that_outlasts_arrows_retries_is_waited_out(server, monkeypatch, capsys):
    monkeypatch.setattr(object_storage, "LONGEST_PAUSE_S", 0)
    server.refusals = [(503, "SlowDown")] * 35
    Folder("s3://faces/set").write("image.png", b"content")
    assert len(server.requests) == 36
    assert "storage is busy" in capsys.readouterr().err


def test_a_refusal_is_not_waited_out(server):
    server.refusals = [(403, "AccessDenied")] * 2
    with pytest.raises(SynmorphError, match="ACCESS_DENIED"):
        Folder("s3://faces/set").write("image.png", b"content")
    assert len(server.requests) == 1
