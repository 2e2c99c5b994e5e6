"""Locally decorrelated channel features, after Nam et al. 2014."""

import numpy as np
from numpy import uint64 as u64

from msped_core.errors import InputError
from msped_core.kernels import kernel
from piotr_port.padding import pad
from piotr_port.planes import to_planes
from piotr_port.resampling import resample

_GROUP = 5  # The kernel takes this many rows of a filter in one pass.


def filter_channels(channels: np.ndarray, filters: np.ndarray) -> np.ndarray:
    """Convolve H x W x C channels with their own F filters, given as h x w x C x F.

    The result is H x W x (F C); filter f of channel c is at f C + c. The border is zero. As in
    MATLAB's ``conv2(..., 'same')``, a filter of even size starts one sample later than SciPy's.
    """
    if channels.ndim != 3 or filters.ndim != 4 or filters.shape[2] != channels.shape[2]:
        raise InputError(
            "Channels and filters must be H x W x C and h x w x C x F, "
            f"not {channels.shape} and {filters.shape}."
        )
    rows, columns, depth, count = filters.shape
    spare = -rows % _GROUP
    taps = np.zeros((count * depth, columns, rows + spare), np.float32)
    taps[..., :rows] = filters[::-1, ::-1].T.reshape(-1, columns, rows)
    padded = pad(channels, ((rows - 1) // 2, rows // 2 + spare, (columns - 1) // 2, columns // 2))
    responses = np.empty((len(taps), *channels.shape[1::-1]), np.float32)
    _correlate(to_planes(padded), taps, responses)
    return responses.T


def ldcf(channels: np.ndarray, filters: np.ndarray) -> np.ndarray:
    """`filter_channels`, resampled to half the size. Odd sides round up."""
    return resample(filter_channels(channels, filters), 0.5)


def cell_side(shrink: int, is_filtered: bool) -> int:
    """The pixels along a feature's cell. `ldcf` doubles them."""
    return 2 * shrink if is_filtered else shrink


@kernel(fused=True)
def _correlate(planes: np.ndarray, taps: np.ndarray, out: np.ndarray) -> None:
    count, width, height = out.shape
    for f in range(count):
        c = f % len(planes)
        for x in range(width):
            for i in range(taps.shape[1]):
                for j in range(0, taps.shape[2], _GROUP):
                    w0, w1, w2 = taps[f, i, j], taps[f, i, j + 1], taps[f, i, j + 2]
                    w3, w4 = taps[f, i, j + 3], taps[f, i, j + 4]
                    for y in range(height):
                        row = u64(y + j)
                        part = (
                            w0 * planes[c, x + i, row]
                            + w1 * planes[c, x + i, row + u64(1)]
                            + w2 * planes[c, x + i, row + u64(2)]
                            + w3 * planes[c, x + i, row + u64(3)]
                            + w4 * planes[c, x + i, row + u64(4)]
                        )
                        out[f, x, y] = out[f, x, y] + part if i or j else part
