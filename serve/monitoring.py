"""Prometheus metrics. No label comes from a request, so their number is bounded."""

import time
from collections.abc import Collection, Mapping
from functools import partial

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from synmorph.serve.memory import WorkBudget
from synmorph.serve.queues import Queue

SECONDS = (0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 120, 600)
TENTHS = [tenth / 10 for tenth in range(1, 11)]


class Monitor:
    def __init__(self, queues: Mapping[str, Queue], paths: Collection[str], budget: WorkBudget) -> None:
        self.paths = paths
        self.registry = registry = CollectorRegistry()
        self.requests = Counter("synmorph_requests", "Answers given.", ["path", "status"], registry=registry)
        self.seconds = Histogram(
            "synmorph_request_seconds", "Time to a good answer.", ["path"], registry=registry, buckets=SECONDS
        )
        self.scores = Histogram("synmorph_scores", "Scores given.", ["model"], registry=registry, buckets=TENTHS)
        lengths = Gauge("synmorph_queue_length", "Requests in hand.", ["lane"], registry=registry)
        for name, queue in queues.items():
            lengths.labels(name).set_function(partial(getattr, queue, "length"))
        work = Gauge("synmorph_work_bytes", "Memory set aside for large photos.", registry=registry)
        work.set_function(lambda: budget.used)

    def middleware(self, app: ASGIApp) -> ASGIApp:
        async def counted(scope: Scope, receive: Receive, send: Send) -> None:
            if scope["type"] != "http":
                await app(scope, receive, send)
                return
            path, started, status = scope["path"] if scope["path"] in self.paths else "other", time.monotonic(), 500

            async def noting(message: Message) -> None:
                nonlocal status
                status = message.get("status", status)
                await send(message)

            try:
                await app(scope, receive, noting)
            finally:
                self.requests.labels(path, status).inc()
                if status == 200:  # quick refusals would flatter the times
                    self.seconds.labels(path).observe(time.monotonic() - started)

        return counted
