"""Image networks that detectors and losses are built on."""
