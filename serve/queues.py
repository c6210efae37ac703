"""The queue in front of each deployment. It bounds how many requests wait, and for how long."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from synmorph.serve.memory import SMALL_WORK, Unavailable, WorkBudget
from synmorph.serve.settings import Lane

Call = Callable[[Any], Awaitable[Any]]
"""It sends one request to an engine and gives the answer. Cancelling it abandons the request."""


class ReplicaLost(Exception):
    """A call got no answer because its replica died or never started."""


@dataclass
class Queue:
    lane: Lane
    call: Call
    budget: WorkBudget | None
    trouble: Callable[[], str | None]
    """It says why the lane has no replica, and gives None if it has one. It may block."""
    length: int = 0

    @contextmanager
    def place(self) -> Iterator[None]:
        """Hold a place in the queue, or refuse the request if there is none."""
        if self.length >= self.lane.queue:
            raise Unavailable
        self.length += 1
        try:
            yield
        finally:
            self.length -= 1

    async def ask(self, request: Any, cost: int) -> Any:
        """Return the engine's answer, or raise its error. `cost` is the memory that the work needs."""
        deadline = asyncio.get_running_loop().time() + self.lane.timeout_s
        try:
            if self.budget and cost > SMALL_WORK:
                answer = await self._call_within(self.budget, request, cost, deadline)
            else:
                answer = await self._call_until(request, deadline)
        except (TimeoutError, ReplicaLost) as error:
            late = f"There was no answer within {self.lane.timeout_s:g} s."
            reason = late if isinstance(error, TimeoutError) else "A replica was lost."
            cause = await asyncio.to_thread(self.trouble)
            raise Unavailable(cause or reason) from None
        if isinstance(answer, Exception):
            raise answer
        return answer

    async def _call_until(self, request: Any, deadline: float) -> Any:
        async with asyncio.timeout_at(deadline):
            return await self.call(request)

    async def _call_within(self, budget: WorkBudget, request: Any, cost: int, deadline: float) -> Any:
        async with asyncio.timeout_at(deadline):
            await budget.acquire(cost)

        def release(call: asyncio.Task[Any]) -> None:
            budget.release(cost)
            _ = call.cancelled() or call.exception()  # or asyncio logs an error that no client waited for

        # A decoder cannot be stopped midway, so its memory stays counted even if the client leaves.
        call = asyncio.create_task(self._call_until(request, deadline))
        call.add_done_callback(release)
        return await asyncio.shield(call)
