"""Send a bounded HTTP load: from clients that each wait for their answer, or at a fixed rate."""

import asyncio
import itertools
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import aiohttp
import numpy as np
from urllib3 import encode_multipart_formdata

Form = tuple[bytes, str]
"""A body and its content type, encoded once, so that the client takes little of the machine."""


def form(**files: bytes) -> Form:
    return encode_multipart_formdata({name: (name, content) for name, content in files.items()})


@dataclass
class Tally:
    answers: list[tuple[int, float]] = field(default_factory=list)
    """Each answer's status and seconds. A broken connection has the status 0."""
    seconds: float = 0

    @property
    def statuses(self) -> Counter[int]:
        return Counter(status for status, _ in self.answers)

    @property
    def rate(self) -> float:
        return self.statuses[200] / self.seconds

    def milliseconds(self, percentile: float, status: int = 200) -> float:
        times = [seconds for answered, seconds in self.answers if answered == status]
        return 1000 * float(np.percentile(times, percentile)) if times else float("nan")


async def _send(session: aiohttp.ClientSession, url: str, forms: Iterator[Form | None], tally: Tally) -> None:
    sent, started = next(forms), time.perf_counter()
    try:
        request = session.post(url, data=sent[0], headers={"Content-Type": sent[1]}) if sent else session.get(url)
        async with request as response:
            await response.read()
            status = response.status
    except aiohttp.ClientError:
        status = 0
    tally.answers.append((status, time.perf_counter() - started))


async def with_clients(
    url: str, forms: Sequence[Form | None], clients: int, seconds: float, pause_s: float = 0
) -> Tally:
    """Each client sends at least one request, and its next one `pause_s` after its last answer."""
    tally, endless, started = Tally(), itertools.cycle(forms), time.perf_counter()

    async def client() -> None:
        await _send(session, url, endless, tally)
        while time.perf_counter() - started + pause_s < seconds:
            await asyncio.sleep(pause_s)
            await _send(session, url, endless, tally)

    async with aiohttp.ClientSession() as session:
        await asyncio.gather(*(client() for _ in range(clients)))
    tally.seconds = time.perf_counter() - started
    return tally


async def at_rate(url: str, forms: Sequence[Form], rate: float, seconds: float) -> Tally:
    tally, endless, started = Tally(), itertools.cycle(forms), time.perf_counter()
    async with (
        aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=500)) as session,
        asyncio.TaskGroup() as tasks,
    ):
        for number in range(int(rate * seconds)):
            await asyncio.sleep(started + number / rate - time.perf_counter())
            tasks.create_task(_send(session, url, endless, tally))
    tally.seconds = time.perf_counter() - started
    return tally
