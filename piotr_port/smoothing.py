"""The triangle filter: the toolbox's ``convTri``."""

from functools import lru_cache

import numpy as np
from numpy import uint64 as u64

from msped_core.errors import InputError
from msped_core.kernels import kernel
from piotr_port.padding import source_indices
from piotr_port.planes import to_image, to_planes

MAX_RADIUS = 256


def conv_tri(image: np.ndarray, radius: float, step: int = 1) -> np.ndarray:
    """Blur each channel with a triangle filter, and keep every `step`-th pixel.

    A whole radius r has the taps 1, 2, ..., r + 1, ..., 2, 1 along each axis. A radius up to 1 has
    1, p, 1 with p = 12 / (r (r + 2)) - 2, and radius 0 changes nothing. The taps sum to 1. The
    border is mirrored with the edge pixel repeated. The result is float32.
    """
    if step < 1:
        raise InputError(f"The step must be at least 1, not {step}.")
    planes = smoothed = to_planes(image)
    if radius:
        smoothed = np.empty_like(planes)
        smooth_into(smoothed, planes, radius)
    if step > 1:
        _, width, height = (size // step * step for size in planes.shape)
        smoothed = smoothed[:, step // 2 : width : step, step // 2 : height : step].copy()
    return to_image(smoothed, like=image)


def smooth_into(
    out: np.ndarray, planes: np.ndarray, radius: float, top: int = 0, left: int = 0
) -> None:
    """Write the blurred `planes` into the larger `out`, with their corner at `top`, `left`."""
    taps = triangle(radius)
    reach = len(taps) // 2
    _, width, height = planes.shape
    columns = source_indices(width, reach, reach, "symmetric")
    rows = source_indices(height, reach, reach, "symmetric")
    _smooth(planes, taps, columns, rows, out, u64(top), u64(left))


@lru_cache(maxsize=64)
def triangle(radius: float) -> np.ndarray:
    """The taps of the filter; there are at least three."""
    if not 0 <= radius <= MAX_RADIUS or (radius > 1 and radius % 1):
        raise InputError(
            f"A smoothing radius lies in 0..1 or is a whole number up to {MAX_RADIUS}, "
            f"unlike {radius}."
        )
    if radius < 1e-30:
        taps = np.array([0.0, 1.0, 0.0])
    elif radius <= 1:
        taps = np.array([1, 12 / (radius * (radius + 2)) - 2, 1])
    else:
        taps = radius + 1 - np.abs(np.arange(-radius, radius + 1))
    return (taps / taps.sum()).astype(np.float32)


@kernel(fused=True)
def _smooth(
    planes: np.ndarray,
    taps: np.ndarray,
    columns: np.ndarray,
    rows: np.ndarray,
    out: np.ndarray,
    top: int,
    left: int,
) -> None:
    """Along each axis, one pass takes the middle three taps and one more each further pair."""
    depth, width, height = planes.shape
    reach = len(taps) // 2
    middle, side = taps[reach], taps[reach + 1]
    line = np.empty(height + 2 * reach, np.float32)  # One column, blurred across and mirrored.
    inner, one = u64(reach), u64(1)  # Unsigned indices need no test for wrapping around.
    for c in range(depth):
        for x in range(width):
            west, east = columns[x + reach - 1], columns[x + reach + 1]
            for y in range(u64(height)):
                line[inner + y] = (
                    side * (planes[c, west, y] + planes[c, east, y]) + middle * planes[c, x, y]
                )
            for far in range(2, reach + 1):
                west, east, tap = (
                    columns[x + reach - far],
                    columns[x + reach + far],
                    taps[reach + far],
                )
                for y in range(u64(height)):
                    line[inner + y] += tap * (planes[c, west, y] + planes[c, east, y])
            for y in range(reach):
                line[y] = line[inner + rows[y]]
                line[reach + height + y] = line[inner + rows[reach + height + y]]

            target = left + u64(x)
            for y in range(u64(height)):
                out[c, target, top + y] = (
                    side * (line[inner - one + y] + line[inner + one + y])
                    + middle * line[inner + y]
                )
            for far in range(2, reach + 1):
                north, south, tap = u64(reach - far), u64(reach + far), taps[reach + far]
                for y in range(u64(height)):
                    out[c, target, top + y] += tap * (line[north + y] + line[south + y])
