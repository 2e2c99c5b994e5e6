"""Image gradients: the toolbox's ``gradient2`` and ``gradientMag``."""

from functools import cache

import numpy as np
from numpy import float32 as f32

from msped_core.kernels import kernel
from piotr_port.planes import to_image, to_planes
from piotr_port.smoothing import conv_tri

PI = f32(np.pi)


def gradient(image: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The x and y derivatives of each channel: central differences, one-sided at the border."""
    planes = to_planes(image, smallest=2)
    along_x, along_y = np.gradient(planes, axis=(1, 2))
    return to_image(along_x, like=image), to_image(along_y, like=image)


def gradient_magnitude(
    image: np.ndarray,
    norm_rad: int = 0,
    norm_const: float = 0.005,
    full: bool = False,
    old_table: bool = False,
) -> tuple[np.ndarray, np.ndarray]:
    """The length M and the angle O of the gradient, each H x W.

    At each pixel the channel with the longest gradient decides, the first one on a tie. With a
    `norm_rad`, M is divided by ``conv_tri(M, norm_rad) + norm_const``. O lies in 0..pi, or with
    `full` in 0..2 pi.

    O is the *tabulated arccosine* of the x component, cut to four decimals. It is not `arctan2`:
    near the horizontal, one step of the table is 0.014 rad. The `old_table` of toolbox 3.22 has
    other steps, and gives 0 in place of pi.
    """
    planes = to_planes(image, smallest=2)
    magnitude, angle = np.empty(planes.shape[1:], f32), np.empty(planes.shape[1:], f32)
    _polar_gradient(planes, *_arccosines(old_table), PI if full else f32(0), magnitude, angle)
    if norm_rad:
        surround = conv_tri(magnitude.T, norm_rad).T
        surround += f32(norm_const)
        magnitude /= surround
    return magnitude.T, angle.T


@cache
def _arccosines(old: bool) -> tuple[np.ndarray, f32]:
    """The table, with the cosine 0 in its middle, and its entries for each unit of the cosine."""
    half, steps = (12_500, f32(25_000) / f32(2.02)) if old else (10_000, f32(10_000))
    cosines = (np.arange(-half, half + 1, dtype=f32) / steps).clip(-1, 1)
    angles = np.arccos(cosines.astype(np.float64)).astype(f32)
    if old:
        return angles * (angles <= PI - f32(1e-5)), steps
    return np.minimum(angles, PI - f32(1e-6)), steps


@kernel
def _polar_gradient(
    planes: np.ndarray,
    arccosines: np.ndarray,
    steps: float,
    lower_half: float,
    magnitude: np.ndarray,
    angle: np.ndarray,
) -> None:
    depth, width, height = planes.shape
    dy, middle = np.empty(height, f32), np.int32(len(arccosines) // 2)
    best_dx, best_dy, best = np.empty(height, f32), np.empty(height, f32), np.empty(height, f32)
    entry = np.empty(height, np.uint32)
    for x in range(width):
        west, east = max(x - 1, 0), min(x + 1, width - 1)
        per_step = f32(1) / f32(east - west)
        for c in range(depth):
            dy[0] = planes[c, x, 1] - planes[c, x, 0]
            for y in range(height - 2):
                dy[y + 1] = (planes[c, x, y + 2] - planes[c, x, y]) * f32(0.5)
            dy[-1] = planes[c, x, -1] - planes[c, x, -2]
            for y in range(height):
                dx = (planes[c, east, y] - planes[c, west, y]) * per_step
                squared = dx * dx + dy[y] * dy[y]
                if c == 0 or squared > best[y]:
                    best[y], best_dx[y], best_dy[y] = squared, dx, dy[y]
        for y in range(height):
            inverse = min(f32(1) / np.sqrt(best[y]), f32(1e10))
            magnitude[x, y] = f32(1) / inverse
            cosine = best_dx[y] * inverse * steps
            cosine = -cosine if best_dy[y] < 0 else cosine
            in_table = abs(cosine) < f32(middle + 1)  # False for NaN.
            entry[y] = (np.int32(cosine) if in_table else 0) + middle
            angle[x, y] = lower_half if best_dy[y] < 0 else f32(0)
        for y in range(height):
            angle[x, y] += arccosines[entry[y]]
