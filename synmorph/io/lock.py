"""Let only one process write to a folder, by a file lock on a disk and by a lease on object storage."""

import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import filelock

from synmorph.errors import SynmorphError
from synmorph.io.folder import PARTIAL, Folder
from synmorph.runtime.progress import say

LOCK = ".lock"
RENEW_S = 3.0
MISSED_RENEWALS = 5  # after which a lease's holder is taken for dead
SETTLE_S = 1.0


@contextmanager
def sole_writer(folder: Folder) -> Iterator[None]:
    with _file_lock(folder) if folder.is_local else _lease(folder):
        try:
            yield
        finally:
            with suppress(OSError):
                folder.delete(PARTIAL)


def _busy(folder: Folder) -> SynmorphError:
    return SynmorphError(f"Another process is writing to {folder}. Wait for it, or stop it and run this again.")


@contextmanager
def _file_lock(folder: Folder) -> Iterator[None]:
    Path(folder.location).mkdir(parents=True, exist_ok=True)
    try:
        lock = filelock.FileLock(Path(folder.location, LOCK)).acquire(blocking=False)
    except filelock.Timeout:
        raise _busy(folder) from None
    with lock:
        yield


@contextmanager
def _lease(folder: Folder) -> Iterator[None]:
    """The holder keeps rewriting the lease to show that it is alive, so the machines' clocks need not agree."""

    def current() -> bytes:
        try:
            return folder.read(LOCK)
        except FileNotFoundError:
            return b""

    if held := current():
        say(f"{folder} has a writer's lease. Waiting up to {RENEW_S * MISSED_RENEWALS:.0f} s to see if it lives.")
        for _ in range(MISSED_RENEWALS):
            time.sleep(RENEW_S)
            if current() not in (held, b""):
                raise _busy(folder)

    # pyarrow has no conditional write. Of two that claim at once, the later wins and the other sees it here.
    folder.write(LOCK, claim := uuid.uuid4().bytes)
    time.sleep(SETTLE_S)
    if current() != claim:
        raise _busy(folder)

    released, lost = threading.Event(), threading.Event()

    def renew() -> None:
        while not lost.is_set():
            last = released.wait(RENEW_S)
            with suppress(SynmorphError, OSError):  # the writer's own next write reports an outage
                if not (current() or claim).startswith(claim):
                    lost.set()
                elif last:
                    folder.delete(LOCK)
                else:
                    folder.write(LOCK, claim + uuid.uuid4().bytes)
            if last:
                return

    renewer = threading.Thread(target=renew, daemon=True)
    renewer.start()
    try:
        yield
    finally:
        released.set()
        renewer.join()
    if lost.is_set():
        raise SynmorphError(f"Another process took over {folder} while this one stalled. Verify it when that one ends.")
