"""Against a real S3 server on loopback: SeaweedFS's `weed`, from PATH or $WEED."""

import os
import shutil
import signal
import subprocess
import threading
import time
import uuid
from contextlib import suppress
from types import SimpleNamespace

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyarrow import fs

from synmorph.datasets.dataset import Dataset
from synmorph.datasets.shard import finished_shards
from synmorph.errors import SynmorphError
from synmorph.io import lock, object_storage
from synmorph.io.folder import Folder
from synmorph.io.lock import LOCK, sole_writer
from tests.conftest import SYNMORPH, TINY, slow
from tests.waiting import eventually, free_port

WEED = os.environ.get("WEED") or shutil.which("weed")
SMALL = ["--identities=4", "--methods=ubo", "--set=identities.dev=0", "--set=identities.test=0", "--workers=1"]


@pytest.fixture(scope="module")
def bucket(tmp_path_factory):
    if not WEED:
        pytest.skip("needs SeaweedFS")
    ports = {
        f"{part}.port{kind}": free_port() for part in ("master", "volume", "filer", "s3") for kind in ("", ".grpc")
    }
    command = [WEED, "server", "-s3", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false"]
    command += ["-s3.port.iceberg=0", "-master.volumeSizeLimitMB=1000", "-volume.max=4", "-master.raftHashicorp"]
    command += [f"-{name}={port}" for name, port in ports.items()]
    variables = {
        "WEED_MASTER_VOLUME_GROWTH_COPY_1": "1",
        "AWS_ACCESS_KEY_ID": "synmorph",
        "AWS_SECRET_ACCESS_KEY": uuid.uuid4().hex,
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{ports['s3.port']}",
    }
    with pytest.MonkeyPatch.context() as patch:
        for name, value in variables.items():
            patch.setenv(name, value)
        folder = tmp_path_factory.mktemp("s3")
        with (folder / "log").open("w") as log:
            server = subprocess.Popen([*command, f"-dir={folder}"], cwd=folder, stdout=log, stderr=log)

        def made():
            assert server.poll() is None, (folder / "log").read_text()
            with suppress(OSError):
                fs.FileSystem.from_uri("s3://faces?allow_bucket_creation=true")[0].create_dir("faces")
                return True

        try:
            eventually(made)
            # A new server holds an early write back for some 15 s, which a lease would take for its holder's death.
            warmed = time.monotonic() + 2
            while time.monotonic() < warmed:
                Folder("s3://faces").write("warm-up", b"content")
            yield "s3://faces"
        finally:
            server.kill()
            server.wait()


@slow
def test_a_killed_build_is_resumed_verified_and_evaluated(bucket, run, tmp_path):
    folder = Folder(f"{bucket}/my set")
    build = [*SYNMORPH, "build", str(folder), f"--config={TINY}", *SMALL]

    def written():
        files, path = fs.FileSystem.from_uri(bucket)
        return {file.base_name: file.mtime for file in files.get_file_info(fs.FileSelector(f"{path}/my set/parts"))}

    with subprocess.Popen(build) as first:
        eventually(lambda: len(finished_shards(folder)) > 1 or first.poll() is not None)
        first.kill()
    before = written()
    assert folder.exists(LOCK) and not folder.exists("manifest.parquet")

    resumed = subprocess.run(build, capture_output=True, text=True)
    assert resumed.returncode == 0, resumed.stderr
    assert before.items() < written().items()
    assert not folder.exists(LOCK)
    assert run("verify", folder, "--json").json == {"ok": True, "images": len(Dataset(str(folder))), "problems": []}
    subprocess.run([*SYNMORPH, "evaluate", str(folder), "-o", tmp_path, "--workers=1"], check=True)
    assert "ubo" in (tmp_path / "report.html").read_text()


def test_a_second_writer_is_refused_and_a_stalled_one_leaves_its_successor_alone(bucket, monkeypatch):
    monkeypatch.setattr(lock, "RENEW_S", 0.5)
    folder = Folder(f"{bucket}/leased")
    with sole_writer(folder), pytest.raises(SynmorphError, match="Another process is writing"), sole_writer(folder):
        pass
    monkeypatch.setattr(lock, "RENEW_S", 600)
    with pytest.raises(SynmorphError, match="took over"), sole_writer(folder):
        folder.write(LOCK, b"the successor's")
    assert folder.read(LOCK) == b"the successor's"


def test_ctrl_c_just_after_an_object_is_opened_does_not_leave_it_empty(bucket, request):
    folder = Folder(f"{bucket}/interrupted")
    client, _ = object_storage.connect(folder.location)
    files = client.files

    def open_and_interrupt(*arguments, **options):
        stream = files.open_output_stream(*arguments, **options)
        time.sleep(0.2)
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        time.sleep(0.2)
        return stream

    previous = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job starts out ignoring it
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, previous))
    with pytest.raises(KeyboardInterrupt), pytest.MonkeyPatch.context() as patch:
        patch.setattr(client, "files", SimpleNamespace(open_output_stream=open_and_interrupt))
        folder.write("file", b"content")
    assert Folder(folder.location).read("file") == b"content"


def test_a_subfolder_keeps_the_options_of_its_address(bucket):
    (Folder(f"{bucket}/café?region=us-east-1") / "sub").write("file", b"content")
    assert Folder(f"{bucket}/caf%C3%A9").read("sub/file") == b"content"


def test_a_wrong_key_is_named(bucket, run, monkeypatch):
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "wrong")
    assert "ACCESS_DENIED" in run("verify", f"{bucket}/x").stderr


def test_keys_in_an_address_are_refused_and_not_repeated(run):
    refusal = run("verify", "s3://name:pass/word@bucket/x").stderr
    assert "AWS_SECRET_ACCESS_KEY" in refusal and "word" not in refusal


@pytest.fixture(params=["disk", "s3"])
def folder(request, tmp_path):
    return Folder(tmp_path if request.param == "disk" else f"{request.getfixturevalue('bucket')}/{tmp_path.name}")


def test_a_streamed_table_appears_only_when_whole_and_is_read_in_parts(folder, monkeypatch):
    monkeypatch.setattr(object_storage, "UPLOAD_SLICE_BYTES", 11 << 20)
    rows = pa.table({"noise": [os.urandom(1 << 20) for _ in range(8)], "number": range(8)})
    with folder.writing("table") as file, pq.ParquetWriter(file, rows.schema) as writer:
        for _ in range(3):
            writer.write_table(rows)
        assert not folder.exists("table")
    with pytest.raises(KeyboardInterrupt), folder.writing("table") as file:
        file.write(b"the first half")
        raise KeyboardInterrupt
    with folder.open("table") as file:
        assert pq.ParquetFile(file).read_row_group(2).equals(rows)
    assert folder.list(recursive=True) == ["table"]


def test_a_streamed_file_may_be_empty_or_closed_by_its_writer(folder):
    with folder.writing("empty"), folder.writing("closed") as file:
        file.write(b"content")
        file.close()
    assert list(folder.read_many(["empty", "closed"])) == [b"", b"content"]


def test_many_files_are_read_in_order_and_a_missing_one_is_an_error(folder):
    names = [f"many/{number}" for number in range(100)]
    list(folder.concurrently(lambda name: folder.write(name, name.encode()), names))
    assert list(folder.read_many(names)) == [name.encode() for name in names]
    assert list(folder.sizes(["many/10", "absent"])) == [7, 0]
    with pytest.raises(FileNotFoundError):
        list(folder.read_many([*names, "absent"]))
