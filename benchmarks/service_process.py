"""Run `synmorph serve` as a child process on a free loopback port."""

import os
import re
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

START_S = 600


@dataclass(frozen=True)
class RunningService:
    url: str
    process: psutil.Popen
    log: Path

    def processes(self) -> list[psutil.Process]:
        return [self.process, *self.process.children(recursive=True)]

    def replicas(self, lane: str) -> list[psutil.Process]:
        found = []
        for process in self.processes():
            with suppress(psutil.Error):
                if re.match(rf"ray::ServeReplica:\S+:{lane}\b", " ".join(process.cmdline())):
                    found.append(process)
        return found

    def megabytes(self) -> float:
        """Return the resident memory of all its processes. A page that they share counts for each."""
        total = 0
        for process in self.processes():
            with suppress(psutil.Error):
                total += process.memory_info().rss
        return total / 1e6


@contextmanager
def running_service(*options: object) -> Iterator[RunningService]:
    command = [sys.executable, "-m", "synmorph", "serve", "--port=0", *map(str, options)]
    environment = {name: value for name, value in os.environ.items() if name not in ("RAY_ADDRESS", "SYNMORPH_API_KEY")}
    with tempfile.NamedTemporaryFile() as output:
        process = psutil.Popen(command, env=environment, stdout=output, stderr=output)
        try:
            log, deadline = Path(output.name), time.monotonic() + START_S
            while not (url := re.search(r"Serving at (\S+)\n", log.read_text())):
                if process.poll() is not None or time.monotonic() > deadline:
                    raise RuntimeError(f"The service did not start:\n{log.read_text()}")
                time.sleep(0.2)
            yield RunningService(url[1], process, log)
        finally:
            with suppress(psutil.NoSuchProcess):
                process.terminate()
            process.wait(120)
