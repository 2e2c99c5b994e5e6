"""Where nets run. Until a mode is set, a usable GPU is taken."""

import ctypes
import sys
from functools import cache
from types import SimpleNamespace
from typing import Any

from msped_core.errors import InputError, check_choice

mode = SimpleNamespace(device=None, index=0)


def set_mode_cpu() -> None:
    """Run on the CPU from now on."""
    mode.device = "cpu"


def set_mode_gpu() -> None:
    """Run on a CUDA GPU from now on. Without a usable one, this is an error."""
    mode.device = resolve("cuda")


def set_device(index: int) -> None:
    """Choose the GPU for nets that have not run yet."""
    mode.index = index


def resolve(device: str | None) -> str:
    """``cpu`` or ``cuda``, for what the user asked for."""
    if device is None:
        return "cpu" if cuda_obstacle(mode.index) else "cuda"
    check_choice("device", device, ["cpu", "cuda"])
    if device == "cuda" and (obstacle := cuda_obstacle(mode.index)):
        raise InputError(f"No GPU is usable: {obstacle}. Use the CPU (set_mode_cpu, --device cpu).")
    return device


def providers(device: str) -> list[Any]:
    """ONNX Runtime's providers. TensorFloat-32 has too few digits to match Caffe."""
    cuda = ("CUDAExecutionProvider", {"device_id": mode.index, "use_tf32": 0})
    return [cuda] * (device == "cuda") + ["CPUExecutionProvider"]


@cache
def cuda_obstacle(index: int) -> str | None:
    """Why GPU number `index` cannot be used, if it cannot."""
    try:
        driver = ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return "there is no NVIDIA driver"
    count = ctypes.c_int()
    if driver.cuInit(0) or driver.cuDeviceGetCount(ctypes.byref(count)) or index >= count.value:
        return f"the NVIDIA driver has no device {index}"
    return _runtime_obstacle()


def _runtime_obstacle() -> str | None:
    """Without its libraries ONNX Runtime falls back to the CPU, so only a trial tells."""
    import numpy as np
    import onnxruntime

    from caffe_port.onnx_engine import start_session
    from caffe_port.onnx_graph import Graph, Value

    if "CUDAExecutionProvider" not in onnxruntime.get_available_providers():
        return "this ONNX Runtime has no CUDA provider; install onnxruntime-gpu in its place"
    g, one = Graph(), np.ones((1, 1, 1, 1), np.float32)
    top = g.Conv(Value(g, "x"), one)
    try:
        onnxruntime.preload_dlls()
        session = start_session(*g.model("trial", {"x": one.shape}, {top.name: None}), "cuda")
        session.run(None, {"x": one})
    except Exception as error:  # ONNX Runtime's errors have no common class of their own.
        return f"ONNX Runtime fails on it ({error})"
    if "CUDAExecutionProvider" not in session.get_providers():
        return "the CUDA or cuDNN libraries are missing; pip install 'onnxruntime-gpu[cuda,cudnn]'"
    return None
