"""The checks that a request must pass before its body is read, and while it is read."""

import asyncio
import ipaddress
import secrets
from collections.abc import Callable, Mapping
from contextlib import nullcontext
from dataclasses import dataclass

from fastapi import HTTPException
from fastapi.responses import JSONResponse
from starlette.datastructures import Headers, MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from synmorph.serve.memory import MB, UploadBudget
from synmorph.serve.queues import Queue
from synmorph.serve.settings import Service

PUBLIC = ("/", "/docs", "/openapi.json", "/healthz", "/readyz")
ASSETS = "/assets/"
POLICY = "default-src 'self'; img-src 'self' blob: data:; frame-ancestors 'none'; base-uri 'none'"
SWAGGER_POLICY = f"{POLICY}; script-src 'self' 'unsafe-inline'; style-src 'self' 'unsafe-inline'"


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


@dataclass
class Guard:
    """ASGI middleware that refuses a request for its key, its origin, its size or a full queue."""

    app: ASGIApp
    service: Service
    api_key: str | None
    queues: Mapping[str, Queue]
    """The queues by path. A request holds its place from its first byte."""
    uploads: UploadBudget

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self.app(scope, receive, send)
            return
        headers, path = Headers(scope=scope), scope["path"].removeprefix(scope.get("root_path", ""))
        send = _with_safe_headers(send, SWAGGER_POLICY if path == "/docs" else POLICY)
        try:
            if not self.api_key:
                _check_host(headers)
            if not (scope["method"] in ("GET", "HEAD") and (path in PUBLIC or path.startswith(ASSETS))):
                _check_site(headers)
                self._check_key(headers)
            self._check_size(size := int(length) if (length := headers.get("content-length", "")).isdecimal() else 0)
            with self.queues[path].place() if path in self.queues else nullcontext(), self.uploads.claim() as grow_to:
                grow_to(size)
                await self.app(scope, self._limited(receive, grow_to), send)
        except HTTPException as refusal:
            await JSONResponse({"detail": refusal.detail}, refusal.status_code, refusal.headers)(scope, receive, send)

    def _check_key(self, headers: Headers) -> None:
        scheme, _, key = headers.get("authorization", "").partition(" ")
        if self.api_key and not (
            scheme.lower() == "bearer" and secrets.compare_digest(key.encode("latin-1"), self.api_key.encode())
        ):
            message = "Send the API key in the header `Authorization: Bearer KEY`."
            raise HTTPException(401, message, {"WWW-Authenticate": "Bearer"})

    def _check_size(self, size: int) -> None:
        if size > self.service.max_megabytes * MB:
            raise HTTPException(413, f"A request may hold at most {self.service.max_megabytes:g} MB.")

    def _limited(self, receive: Receive, grow_to: Callable[[int], None]) -> Receive:
        """Limit a body as it arrives: a chunked one declares no length, and a slow one would keep its place."""
        size = 0
        deadline: float | None = asyncio.get_running_loop().time() + self.service.upload_timeout_s

        async def limited() -> Message:
            nonlocal size, deadline
            try:
                async with asyncio.timeout_at(deadline):
                    message = await receive()
            except TimeoutError:
                reason = f"The upload took more than {self.service.upload_timeout_s:g} s."
                raise HTTPException(408, reason, {"Connection": "close"}) from None
            self._check_size(size := size + len(message.get("body", b"")))
            grow_to(size)
            if not message.get("more_body"):
                deadline = None  # the app now only listens for the client to leave
            return message

        return limited


def _check_host(headers: Headers) -> None:
    """Refuse other host names: a site can point its own name at loopback, and its pages would then count as ours."""
    host = headers.get("host", "")
    if not is_loopback(host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]):
        raise HTTPException(403, "Without an API key, the service answers only to localhost.")


def _check_site(headers: Headers) -> None:
    """Refuse requests from other sites' pages. Browsers say where a request comes from; other clients do not."""
    if site := headers.get("sec-fetch-site"):
        ours = site in ("same-origin", "none")
    else:
        ours = "origin" not in headers or headers["origin"].partition("://")[2] == headers.get("host")
    if not ours:
        raise HTTPException(403, "Requests from other sites' pages are refused.")


def _with_safe_headers(send: Send, policy: str) -> Send:
    async def sending(message: Message) -> None:
        if message["type"] == "http.response.start":
            safe = {"Content-Security-Policy": policy, "X-Content-Type-Options": "nosniff", "Cache-Control": "no-store"}
            MutableHeaders(scope=message).update(safe)
        await send(message)

    return sending
