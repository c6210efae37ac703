"""The temporary folder of a local Ray cluster, and the watchdog that clears up after a driver that was killed.

The watchdog runs this file as a script, so it imports nothing from synmorph.
"""

import fcntl
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

import psutil

PARENT = Path("/tmp")  # not TMPDIR, because Ray's socket paths must stay short
PREFIX = "synmorph-"
IN_USE = "in-use.lock"
LAST_LOGS_S = 2  # Ray's workers outlive their driver by a moment, and may write their logs again


@dataclass
class Scratch:
    path: Path
    watchdog: subprocess.Popen[bytes]
    adopted: list[psutil.Process] = field(default_factory=list)

    def adopt(self, leader: psutil.Process) -> None:
        """End this leader of a process group with the folder, and everything that it started."""
        assert self.watchdog.stdin
        self.adopted.append(leader)
        self.watchdog.stdin.write(b"%d\n" % leader.pid)


@contextmanager
def scratch_folder() -> Iterator[Scratch]:
    """Yield a private folder, which goes when the block ends or this process dies."""
    _remove_abandoned()
    path = Path(tempfile.mkdtemp(prefix=PREFIX, dir=PARENT))
    quiet = subprocess.DEVNULL  # a caller that reads our output must not wait for the watchdog's
    command = [sys.executable, "-P", __file__, str(path)]
    with (
        (path / "lock").open("w") as lock,
        subprocess.Popen(command, 0, stdin=subprocess.PIPE, stdout=quiet, stderr=quiet, start_new_session=True) as dog,
    ):
        scratch = Scratch(path, dog)
        try:
            fcntl.flock(lock, fcntl.LOCK_EX)
            (path / "lock").rename(path / IN_USE)  # only now, so that no other process finds it unlocked
            yield scratch
        finally:
            _clear_up(path, scratch.adopted)
            dog.kill()


def _remove_abandoned() -> None:
    """A power cut, or a kill of every process at once, leaves no watchdog to do it."""
    for file in PARENT.glob(f"{PREFIX}*/{IN_USE}"):
        with suppress(OSError):
            if file.parent.lstat().st_uid == os.getuid():
                with file.open() as lock:
                    fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    shutil.rmtree(file.parent)


def _clear_up(path: Path, leaders: list[psutil.Process]) -> None:
    """End only these processes' own families: `ray stop` would end every cluster on the machine."""
    for leader in leaders:
        with suppress(psutil.NoSuchProcess):
            family = [leader, *leader.children(recursive=True)]
            for process in family:
                with suppress(psutil.NoSuchProcess):
                    process.kill()
            psutil.wait_procs(family, timeout=3)
        with suppress(ProcessLookupError):
            os.killpg(leader.pid, signal.SIGKILL)  # those that a dead node left behind
    shutil.rmtree(path, ignore_errors=True)


def _watch(path: Path) -> None:
    leaders = []
    for line in sys.stdin:  # the pipe closes when the driver dies, however it dies
        with suppress(psutil.NoSuchProcess):
            leaders.append(psutil.Process(int(line)))
    _clear_up(path, leaders)
    time.sleep(LAST_LOGS_S)
    _clear_up(path, [])


if __name__ == "__main__":
    _watch(Path(sys.argv[1]))
