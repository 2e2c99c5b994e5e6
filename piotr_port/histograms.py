"""Histograms of gradient orientations: the toolbox's ``gradientHist``."""

from functools import lru_cache

import numpy as np
from numpy import float32 as f32
from numpy import uint32 as u32
from numpy import uint64 as u64

from msped_core.errors import InputError
from msped_core.kernels import kernel
from piotr_port.gradients import PI
from piotr_port.planes import to_planes

# Interpolation leaves a border cell short. The toolbox makes up 8/7, whatever the cell's size.
BORDER_GAIN = 8 / 7


def gradient_histogram(
    magnitude: np.ndarray,
    angle: np.ndarray,
    bin_size: int = 8,
    n_orients: int = 9,
    soft_bin: int = 1,
    full: bool = False,
    border_gain: float = BORDER_GAIN,
) -> np.ndarray:
    """The mean magnitude in each square cell, split by angle: H/size x W/size x `n_orients`.

    Bin k is centred on k pi / n, or with `full` on 2 k pi / n. Pixels beyond the last whole cell
    are left out. `soft_bin` chooses the interpolation:

    ======== ================ ===============
    soft_bin between angles   between cells
    ======== ================ ===============
    1        yes              yes
    0        yes              no
    -1       no               yes
    -2       no               no
    ======== ================ ===============

    Without interpolation, an angle exactly between two bins goes to the upper one.
    """
    if bin_size < 1 or n_orients < 1:
        raise InputError(f"bin_size and n_orients must be positive: {bin_size}, {n_orients}.")
    if magnitude.ndim != 2 or magnitude.shape != angle.shape:
        raise InputError(
            f"Magnitude and angle must both be H x W, not {magnitude.shape} and {angle.shape}."
        )
    (lengths,), (angles,) = to_planes(magnitude, smallest=bin_size), to_planes(angle)
    columns, rows = (size // bin_size for size in lengths.shape)
    histograms = np.empty((n_orients, columns, rows), f32)
    across, down = (_shares(n, bin_size, soft_bin % 2 == 1, border_gain) for n in (columns, rows))
    bins_per_radian = f32(n_orients) / (2 * PI if full else PI)
    _accumulate(lengths, angles, bins_per_radian, soft_bin >= 0, *across, *down, histograms)
    return histograms.T


@lru_cache(maxsize=256)
def _shares(
    cells: int, bin_size: int, interpolate: bool, border_gain: float
) -> tuple[np.ndarray, np.ndarray]:
    """Along one axis: the cell at or before each pixel, and its shares of that one and the next.

    Cells count from 1, which leaves room for what spills over the border.
    """
    pixels = np.arange(cells * bin_size)
    position = (pixels + 0.5) / bin_size + 0.5 if interpolate else pixels // bin_size + 1
    cell = position.astype(u32)
    gains = np.full(cells + 2, 1 / bin_size)
    if interpolate:
        gains[1] *= border_gain
        gains[cells] *= border_gain
    beyond = position - cell
    return cell, np.array([(1 - beyond) * gains[cell], beyond * gains[cell + 1]], f32)


@kernel(fused=True)
def _accumulate(
    lengths: np.ndarray,
    angles: np.ndarray,
    bins_per_radian: float,
    interpolate: bool,
    cell_x: np.ndarray,
    across: np.ndarray,
    cell_y: np.ndarray,
    down: np.ndarray,
    histograms: np.ndarray,
) -> None:
    """Sum each column of pixels on its own, then share it between two columns of cells."""
    n_bins, _, rows = histograms.shape
    height, stride, one = len(cell_y), rows + 2, u64(1)
    line, this, following = np.zeros((3, n_bins * stride), f32)
    slots, parts = np.empty((2, height), u32), np.empty((2, height), f32)
    for x in range(len(cell_x) + 1):
        if x and (x == len(cell_x) or cell_x[x] != cell_x[x - 1]):
            if cell_x[x - 1]:
                for k in range(n_bins):
                    for y in range(rows):
                        histograms[k, cell_x[x - 1] - 1, y] = this[u64(k * stride + 1 + y)]
            for i in range(len(line)):
                this[i], following[i] = following[i], 0
        if x == len(cell_x):
            break
        for y in range(height):
            position = angles[x, y] * bins_per_radian
            nearest = position if interpolate else position + f32(0.5)
            lower = np.int32(nearest) if 0 <= nearest < n_bins else np.int32(0)
            upper = lower + 1 if lower + 1 < n_bins else 0
            slots[0, y], slots[1, y] = lower * stride + cell_y[y], upper * stride + cell_y[y]
            parts[1, y] = lengths[x, y] * (position - np.floor(position)) if interpolate else f32(0)
            parts[0, y] = lengths[x, y] - parts[1, y]
        for side in range(2 if interpolate else 1):
            for y in range(height):
                slot, part = slots[side, y], parts[side, y]
                line[slot] += part * down[0, y]
                line[slot + one] += part * down[1, y]
        for i in range(len(line)):
            this[i] += line[i] * across[0, x]
            following[i] += line[i] * across[1, x]
            line[i] = 0
