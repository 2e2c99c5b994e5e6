"""Large arrays whose memory is used again.

Fresh memory has to be mapped and cleared by the system, which for a large feature map takes as
long as computing it.
"""

import math
import threading
import weakref
from collections.abc import Sequence

import numpy as np

_ALIGNMENT = 64
_IDLE_BYTES = 2**29  # What is kept for later; or three times the largest block, if that is more.
_lock = threading.RLock()
_idle: list[np.ndarray] = []


def empty(*shape: int) -> np.ndarray:
    """A float32 array that starts on a cache line, with a line of slack after its end."""
    count = math.prod(shape)
    needed = 4 * count + 2 * _ALIGNMENT
    with _lock:
        fitting = [
            (len(raw), i) for i, raw in enumerate(_idle) if needed <= len(raw) < 1.5 * needed
        ]
        raw = _idle.pop(min(fitting)[1]) if fitting else np.empty(needed, np.uint8)
    # Views of `array` refer to it and not to `raw`, so it lives as long as any of them.
    array = np.frombuffer(raw.data, np.float32, count, -raw.ctypes.data % _ALIGNMENT)
    weakref.finalize(array, _release, raw).atexit = False
    return array.reshape(shape)


def like(array: np.ndarray, shape: Sequence[int]) -> np.ndarray:
    """`empty`, with its axes in the order in memory that `array` has, such as channels last."""
    order = np.argsort([-stride for stride in array.strides], kind="stable")
    return empty(*(shape[axis] for axis in order)).transpose(order.argsort())


def give_back() -> None:
    """Return the idle memory to the system."""
    with _lock:
        _idle.clear()


def _release(raw: np.ndarray) -> None:
    with _lock:
        _idle.append(raw)
        while sum(map(len, _idle)) > max(_IDLE_BYTES, 3 * max(map(len, _idle))):
            del _idle[0]
