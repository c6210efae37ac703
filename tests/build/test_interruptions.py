import ipaddress
import subprocess
import time
from contextlib import suppress

import numpy as np
import pandas as pd
import psutil

import synmorph
from tests.conftest import SYNMORPH, TINY, slow


def wait_for(find, build):
    while not (found := find()):
        assert build.poll() is None, "the build ended too soon"
        time.sleep(0.05)
    return found


def named(build, title):
    found = []
    for process in psutil.Process(build.pid).children(recursive=True):
        with suppress(psutil.Error):
            found += [process] * process.name().startswith(title[:15])  # the kernel keeps no more of a name
    return found


def test_one_worker_and_three_kills_give_the_dataset_that_two_workers_do(tiny_dataset, cluster, tmp_path):
    build = subprocess.Popen([*SYNMORPH, "build", tmp_path, "--config", TINY, "--workers", "1"])
    family = []
    try:
        wait_for(lambda: list(tmp_path.glob("candidates/parts/*")), build)
        family = psutil.Process(build.pid).children(recursive=True)
        for process in family:
            with suppress(psutil.NoSuchProcess):
                hosts = [c.laddr.ip for c in process.net_connections() if c.status == psutil.CONN_LISTEN]
                assert all(ipaddress.ip_address(host.removeprefix("::ffff:")).is_loopback for host in hosts)
        wait_for(lambda: named(build, "ray::Host"), build)[0].kill()
        wait_for(lambda: list(tmp_path.glob("parts/ifgs-*")), build)
        wait_for(lambda: named(build, "ray::Worker"), build)[0].kill()
        wait_for(lambda: list(tmp_path.glob("parts/ifgd-*")), build)
        family = psutil.Process(build.pid).children(recursive=True)
    finally:
        build.kill()
        build.wait()
        for process in psutil.wait_procs(family, timeout=3)[1]:
            with suppress(psutil.NoSuchProcess):
                process.kill()

    finished = [tmp_path / path for path in pd.read_parquet(tmp_path / "parts")["path"]]
    times = [file.stat().st_mtime_ns for file in finished]
    resumed = synmorph.build(tmp_path)
    assert [file.stat().st_mtime_ns for file in finished] == times
    pd.testing.assert_frame_equal(resumed.manifest, synmorph.Dataset(tiny_dataset).manifest)
    assert len(list(tmp_path.glob("images/*/*/*"))) == len(resumed)


@slow
def test_kills_of_any_process_at_random_moments_lose_nothing(tiny_dataset, tmp_path):
    rng, out, log = np.random.default_rng(0), tmp_path / "out", tmp_path / "log"
    victims = [*rng.permutation(["ray::Worker", "ray::Host", "raylet", "gcs_server", "synmorph"]), None]
    killed = []
    for victim in victims:
        with log.open("w") as stderr:
            build = psutil.Popen([*SYNMORPH, "build", out, "--config", TINY], stderr=stderr)
        family, blow = {build}, time.monotonic() + rng.uniform(3, 12)
        while build.poll() is None:
            assert time.monotonic() < blow + 300, f"it hangs after a kill:\n{log.read_text()}"
            with suppress(psutil.Error):
                family.update(build.children(recursive=True))
                if victim and time.monotonic() > blow:
                    for target in [build] if victim == "synmorph" else named(build, victim)[:1]:
                        target.kill()
                        killed.append(str(victim))
                        victim = None
            time.sleep(0.2)
        assert "Traceback" not in log.read_text()
        for process in psutil.wait_procs(family - {build}, timeout=3)[1]:
            with suppress(psutil.NoSuchProcess):
                process.kill()
    print("Killed:", killed)
    assert killed and build.returncode == 0 and synmorph.verify(out).ok
    pd.testing.assert_frame_equal(synmorph.Dataset(out).manifest, synmorph.Dataset(tiny_dataset).manifest)
    assert len(list(out.glob("images/*/*/*"))) == len(synmorph.Dataset(out))
