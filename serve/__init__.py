"""The HTTP service: Serve deployments, the FastAPI app and its page."""

import os

FRESH_QUEUES = {"RAY_SERVE_QUEUE_LENGTH_CACHE_TIMEOUT_S": "0.05"}
"""Serve's router trusts a replica's queue length for 10 s, and so leaves one idle that was once the busier."""

os.environ.update(FRESH_QUEUES)  # Serve reads it on import
