"""Changing the size of an image: the toolbox's ``imResample``."""

from functools import lru_cache

import numpy as np
from numpy import float32 as f32
from numpy import uint64 as u64
from numpy.typing import ArrayLike

from msped_core.errors import InputError
from msped_core.kernels import kernel
from msped_core.rounding import round_to_multiple
from piotr_port.planes import to_image, to_planes

# The toolbox divides every result by 1 + 1e-6, so that in a uint8 image an exact half rounds down.
HALVES_ROUND_DOWN = f32(1) / f32(1 + 1e-6)
_SLIVER = f32(1e-3)  # A pixel that is covered less than this is left out of an average.
_GROUP = 3  # The kernel takes this many taps in one pass.
_LINES = 4  # It makes this many columns together, which share the loads of their taps.


def resample(image: np.ndarray, size: float | tuple[int, int], norm: float = 1) -> np.ndarray:
    """Resize to (height, width), or by a factor, and multiply by `norm`.

    Each axis is treated alone, the width first. A shrinking axis is averaged over areas, and a
    growing one is interpolated linearly between pixel centres. A uint8 image stays uint8; any
    other becomes float32.
    """
    planes = to_planes(image, np.uint8 if image.dtype == np.uint8 else f32)
    old_size = image.shape[:2]
    height, width = round_to_multiple(size if np.ndim(size) else np.multiply(old_size, size), 1)
    if min(height, width) < 1:
        raise InputError(f"Resampling {old_size} to {size} would leave no pixels.")
    if (height, width) == old_size and norm == 1:
        return to_image(planes, like=image)
    resized = np.empty((len(planes), width, height), f32)
    resample_into(resized, planes, norm)
    if planes.dtype == np.uint8:
        resized += 0.5
        resized = resized.clip(0, 255, out=resized).astype(np.uint8)
    return to_image(resized, like=image)


def resample_into(out: np.ndarray, planes: np.ndarray, gains: ArrayLike = 1) -> None:
    """Fill the float32 planes `out` from `planes`, each multiplied by its gain."""
    across = _taps(planes.shape[1], out.shape[1], 1)
    down = _taps(planes.shape[2], out.shape[2], HALVES_ROUND_DOWN)
    _resample(planes, *across, *down, np.full(len(planes), gains, f32), out)


@lru_cache(maxsize=1024)
def _taps(old: int, new: int, factor: float) -> tuple[np.ndarray, np.ndarray]:
    """For each new pixel, the first old pixel that it reads and the weights from there on.

    The arithmetic is the toolbox's, in float32: its last bit can decide a pixel of a uint8 image.
    """
    scale = f32(new) / f32(old)
    step, index = f32(1) / scale, np.arange(new, dtype=f32)
    if new >= old:
        centre = ((index + f32(0.5)) * step - f32(0.5)).clip(0, old - 1)
        first = np.floor(centre)
        nearer = (1 - (centre - first)) * factor
        weights = np.stack([nearer, factor - nearer])
    else:
        low = index * step
        high = low + step
        first = np.floor(low)
        first += first + 1 - low <= _SLIVER
        pixel = first + np.arange(int(step) + 2, dtype=f32)[:, None]
        covered = np.minimum(high, pixel + 1) - np.maximum(low, pixel)
        weights = np.where(covered > _SLIVER, covered * scale, 0)
        weights = weights / np.maximum(weights.sum(axis=0), 1) * factor
        weights[pixel >= old] = 0
    used = np.flatnonzero(weights.any(axis=1))[-1] + 1
    return first.astype(np.uint32), np.pad(weights[:used], [(0, -used % _GROUP), (0, 0)])


@kernel
def _resample(
    planes: np.ndarray,
    first_x: np.ndarray,
    across: np.ndarray,
    first_y: np.ndarray,
    down: np.ndarray,
    gains: np.ndarray,
    out: np.ndarray,
) -> None:
    depth, width, height = planes.shape
    last = out.shape[1] - 1
    lines = np.zeros((_LINES, height + len(down)), f32)  # New columns, still at the old height.
    for c in range(depth):
        for start in range(0, last + 1, _LINES):
            for line in range(_LINES):
                x = min(start + line, last)
                for k in range(0, len(across), _GROUP):
                    x0 = min(first_x[x] + k, width - 1)
                    x1, x2 = min(x0 + 1, width - 1), min(x0 + 2, width - 1)
                    w0, w1 = across[k, x] * gains[c], across[k + 1, x] * gains[c]
                    w2 = across[k + 2, x] * gains[c]
                    for y in range(height):
                        total = lines[line, y] if k else f32(0)
                        total += w0 * planes[c, x0, y]
                        total += w1 * planes[c, x1, y]
                        lines[line, y] = total + w2 * planes[c, x2, y]
            for k in range(0, len(down), _GROUP):
                for y in range(out.shape[2]):
                    y0 = first_y[y] + u64(k)
                    y1, y2 = y0 + u64(1), y0 + u64(2)
                    w0, w1, w2 = down[k, y], down[k + 1, y], down[k + 2, y]
                    for line in range(_LINES):
                        column = u64(min(start + line, last))
                        if k and start + line > last:
                            break
                        total = out[c, column, y] if k else f32(0)
                        total += w0 * lines[line, y0]
                        total += w1 * lines[line, y1]
                        out[c, column, y] = total + w2 * lines[line, y2]
