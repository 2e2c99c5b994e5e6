"""Convolution and its relatives as plain matrix products, for any number of spatial axes."""

import math

import numpy as np

from caffe_port import buffers
from caffe_port.layers.window import Window
from msped_core.threads import parallel_map

_BLOCK = 2**20  # The values that one task multiplies.
_FEWEST_PIXELS = 160  # Each task reads all filters, which must be worth it.


def as_matrices(filters: np.ndarray, groups: int) -> np.ndarray:
    """K x C/groups x ... filters as one matrix for each group: (taps C/groups) x K/groups."""
    count, depth = filters.shape[:2]
    by_tap = filters.reshape(groups, count // groups, depth, -1).swapaxes(2, 3)
    return by_tap.reshape(groups, count // groups, -1).swapaxes(1, 2)


def convolve(
    x: np.ndarray, matrices: np.ndarray, bias: np.ndarray, window: Window, relu: bool = False
) -> np.ndarray:
    """Each patch of N x C x ... times the `as_matrices` filters, a few rows at a time."""
    groups, taps = len(matrices), math.prod(window.kernel)
    depth = x.shape[1] // groups
    patches = np.moveaxis(window.patches(np.moveaxis(x, 1, -1), first_axis=1), x.ndim - 1, -1)
    size = patches.shape[1 : x.ndim - 1]
    top = buffers.empty(len(x), *size, len(bias))
    # With one channel in each group, the matrices are too small for BLAS.
    by_tap = matrices.transpose(1, 2, 0).copy() if depth == 1 and groups > 1 else None

    def multiply(part: tuple[int, slice]) -> None:
        rows = patches[part].reshape(-1, taps, groups, depth)
        out = top[part].reshape(len(rows), groups, -1)
        if by_tap is not None:
            np.einsum("ptg,tkg->pkg", rows[..., 0], by_tap, out=out.transpose(0, 2, 1))
        else:
            by_group = rows.transpose(2, 0, 1, 3).reshape(groups, len(rows), -1)
            np.matmul(by_group, matrices, out=out.transpose(1, 0, 2))
        out += bias.reshape(groups, -1)
        if relu:
            np.maximum(out, 0, out=out)

    pixels = max(_BLOCK / (taps * x.shape[1]), _FEWEST_PIXELS)
    step = math.ceil(size[0] / math.ceil(math.prod(size) / pixels))
    parts = [(n, slice(row, row + step)) for n in range(len(x)) for row in range(0, size[0], step)]
    list((parallel_map if patches.size > _BLOCK else map)(multiply, parts))
    return np.moveaxis(top, -1, 1)


def transposed_convolve(
    x: np.ndarray, filters: np.ndarray, window: Window, groups: int
) -> np.ndarray:
    """N x C x ... by C x K/groups x ...: each input pixel adds a scaled filter to the output."""
    batch, depth, *size = x.shape
    reach = [stride * (n - 1) + 1 for n, stride in zip(size, window.stride, strict=True)]
    whole = [n + extent - 1 for n, extent in zip(reach, window.extent, strict=True)]
    top = np.zeros((batch, groups * filters.shape[1], *whole), np.float32)
    pixels = x.reshape(batch, groups, depth // groups, -1)
    for tap in np.ndindex(window.kernel):
        matrices = filters[:, :, *tap].reshape(groups, depth // groups, -1).transpose(0, 2, 1)
        axes = zip(tap, window.dilation, reach, window.stride, strict=True)
        places = [slice(t * d, t * d + n, stride) for t, d, n, stride in axes]
        top[:, :, *places] += (matrices @ pixels).reshape(batch, -1, *size)
    return top[:, :, *(slice(pad, n - pad) for pad, n in zip(window.pad, whole, strict=True))]


def linear(rows: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """``rows @ matrix``, with the columns shared among the threads."""
    out = np.empty((len(rows), matrix.shape[1]), np.float32)
    step = max(256, _BLOCK // max(len(matrix), 1))

    def multiply(start: int) -> None:
        out[:, start : start + step] = rows @ matrix[:, start : start + step]

    list(parallel_map(multiply, range(0, matrix.shape[1], step)))
    return out
