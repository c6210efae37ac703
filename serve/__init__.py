"""The HTTP service: Serve deployments, the FastAPI app and its page."""
