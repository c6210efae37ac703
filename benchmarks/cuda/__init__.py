"""Timings on a GPU machine that has only torch, timm and NumPy: `python -m benchmarks.cuda`."""
