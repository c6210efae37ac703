"""The HTTP server, which closes silent connections. On its own, uvicorn does so only between two requests."""

import asyncio
from typing import Any

import uvicorn
from starlette.types import ASGIApp
from uvicorn.protocols.http.auto import AutoHTTPProtocol

DRAIN_S = 10  # for the requests in hand, when the service stops
DISCARDING_LOOKS = 6  # many clients read a refusal only after they have sent their whole body


def http_server(app: ASGIApp, idle_timeout_s: float, drain_s: int = DRAIN_S) -> uvicorn.Server:
    class Watched(AutoHTTPProtocol):  # type: ignore[misc, valid-type]
        def connection_made(self, transport: asyncio.Transport) -> None:
            super().connection_made(transport)
            self.watch(None)

        def connection_lost(self, error: Exception | None) -> None:
            self.next_look.cancel()
            super().connection_lost(error)

        def watch(self, before: Any, unchanged: int = 0) -> None:
            """Close the connection if the app has no request from it, and nothing has moved since the last look."""
            at_work = self.cycle is not None and not self.cycle.response_complete
            now = (self.cycle, at_work, self.transport.get_write_buffer_size())
            unchanged = unchanged + 1 if now == before else 0
            if not at_work and unchanged >= (DISCARDING_LOOKS if self.cycle and self.cycle.more_body else 1):
                self.transport.abort()
            else:
                self.next_look = asyncio.get_running_loop().call_later(idle_timeout_s, self.watch, now, unchanged)

    config = uvicorn.Config(
        app, http=Watched, ws="none", log_level="warning", server_header=False, timeout_graceful_shutdown=drain_s
    )
    return uvicorn.Server(config)
