"""ONNX Runtime sessions that keep to a worker's device and share of the cores."""

from pathlib import Path

import onnxruntime
import torch


def open_session(file: Path | bytes, device: str) -> onnxruntime.InferenceSession:
    """The session runs in true float32, and on the CPU unless the device is a GPU and onnxruntime-gpu is installed."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    options.log_severity_level = 3
    target = torch.device(device)
    cuda = target.type == "cuda" and "CUDAExecutionProvider" in onnxruntime.get_available_providers()
    gpu = [("CUDAExecutionProvider", {"device_id": target.index or 0, "use_tf32": 0})] if cuda else []
    return onnxruntime.InferenceSession(file, options, providers=[*gpu, "CPUExecutionProvider"])
