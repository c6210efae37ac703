"""The HTTP service: its Ray Serve deployments, its FastAPI app and its page."""

import os

FRESH_QUEUES = {"RAY_SERVE_QUEUE_LENGTH_CACHE_TIMEOUT_S": "0.05"}
"""By default Serve's router trusts a replica's queue length for 10 s, and so leaves idle a replica that was busy."""

os.environ.update(FRESH_QUEUES)  # Serve reads it on import
