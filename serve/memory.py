"""What a request costs in memory, and the budgets that admit requests by their cost."""

import asyncio
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress

from fastapi import HTTPException

from synmorph.errors import FailureToAcquire
from synmorph.faces.photo import MAX_PIXELS, largest_page

MB = 1_000_000
SMALL_UPLOAD, SMALL_WORK = 2 * MB, 80 * MB
"""Requests up to these sizes pass the budgets, so that large ones never keep them out. The queues bound them."""
MAX_WAITING = 8  # budgets' worth of work

# The most memory that each step was measured to take, in bytes for each pixel.
DECODING = {"JPEG": 12, "MPO": 12, "PNG": 10, "TIFF": 12, "PDF": 13, "WEBP": 17, "JPEG2000": 20}
OTHER_DECODING = 10
SCORING, MORPHING = 18, 36  # of the reduced photo
UPLOAD_COPIES = 3  # made on the way to a replica


class Unavailable(HTTPException):
    def __init__(self, reason: str = "The service is busy.") -> None:
        super().__init__(503, f"{reason} Try again shortly.", {"Retry-After": "1"})


def estimate_cost(files: Sequence[bytes], max_pixels: float, working: int) -> int:
    """Estimate the bytes that a replica needs for these photos, from their headers alone.

    They are decoded in turn, and kept with at most `max_pixels`. The work then takes `working` bytes for each pixel.
    """
    decoding, kept = [0], [0.0]
    for file in files:
        with suppress(FailureToAcquire):  # the replica refuses it as quickly, and names it
            kind, pixels = largest_page(file)
            if pixels <= MAX_PIXELS:
                decoding.append(pixels * DECODING.get(kind, OTHER_DECODING))
                kept.append(min(pixels, max_pixels))
    return int(UPLOAD_COPIES * sum(map(len, files)) + 3 * sum(kept) + max(*decoding, working * max(kept)))


class UploadBudget:
    """It counts the bytes of the large uploads in hand, and refuses one that does not fit."""

    def __init__(self, total: float) -> None:
        self.total, self.used = total, 0

    @contextmanager
    def claim(self) -> Iterator[Callable[[int], None]]:
        """Yield a function to call with an upload's size, and again whenever more of it is known."""
        claimed = 0

        def grow_to(size: int) -> None:
            nonlocal claimed
            if size > max(claimed, SMALL_UPLOAD):
                if self.used > claimed and self.used - claimed + size > self.total:  # alone, it always fits
                    raise Unavailable
                self.used, claimed = self.used - claimed + size, size

        try:
            yield grow_to
        finally:
            self.used -= claimed


class WorkBudget:
    """It lets large requests go to the replicas in their order of arrival, as many at once as fit the memory."""

    def __init__(self, total: float) -> None:
        self.total, self.used, self.waiting = total, 0, 0
        self._turn, self._released = asyncio.Lock(), asyncio.Event()

    def check(self, cost: int) -> None:
        """Refuse a request that would not fit even alone."""
        if cost > self.total:
            raise HTTPException(
                413,
                f"This request would need about {cost / MB:,.0f} MB of memory, and the service allows "
                f"{self.total / MB:,.0f} MB. Send the photo with fewer pixels, or as a JPEG.",
            )

    async def acquire(self, cost: int) -> None:
        self.check(cost)
        if self.waiting + cost > MAX_WAITING * self.total:
            raise Unavailable
        self.waiting += cost
        try:
            async with self._turn:
                while self.used + cost > self.total:
                    self._released.clear()
                    await self._released.wait()
                self.used += cost
        finally:
            self.waiting -= cost

    def release(self, cost: int) -> None:
        self.used -= cost
        self._released.set()
