"""Bounded waiting for a deployment."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from fastapi import HTTPException

from synmorph.serve.settings import Lane

Call = Callable[[Any], Awaitable[Any]]
"""From one request to an engine's answer."""


class Unavailable(HTTPException):
    def __init__(self, reason: str) -> None:
        super().__init__(503, f"{reason} Try again shortly.", {"Retry-After": "1"})


@dataclass
class Queue:
    lane: Lane
    call: Call
    length: int = 0

    @contextmanager
    def place(self) -> Iterator[None]:
        if self.length >= self.lane.queue:
            raise Unavailable("The service is busy.")
        self.length += 1
        try:
            yield
        finally:
            self.length -= 1

    async def ask(self, request: Any) -> Any:
        try:
            answer = await asyncio.wait_for(self.call(request), self.lane.timeout_s)
        except TimeoutError:
            raise Unavailable(f"There was no answer within {self.lane.timeout_s:g} s.") from None
        if isinstance(answer, Exception):
            raise answer
        return answer
