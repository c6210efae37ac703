"""Detectors that users bring: ONNX files and Python classes."""
