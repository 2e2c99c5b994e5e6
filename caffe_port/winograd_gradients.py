"""The gradients of `winograd.convolve`, with a quarter of the multiplications too."""

from typing import Any

import numpy as np

from caffe_port import buffers, winograd
from caffe_port.winograd import _A, _B, _LINE, _at_points, _channels_last, _pixel, _transform_tile
from msped_core.kernels import kernel
from msped_core.simd import NARROW, load, store
from msped_core.threads import get_threads, parallel_map

_FILTERS_IN_A_TASK, _PIXELS_IN_A_TASK = 128, 2048


def before_relu(gradient: np.ndarray, top: np.ndarray, relu: bool) -> tuple[np.ndarray, np.ndarray]:
    """The gradient where `top` passed its `relu`, channels last, and its sum for each channel."""
    given, tops = (_channels_last(each).reshape(-1, top.shape[1]) for each in (gradient, top))
    passed, floor = buffers.empty(*given.shape), np.float32(0 if relu else -np.inf)

    def work(rows: slice) -> np.ndarray:
        return _pass_above(given[rows], tops[rows], floor, passed[rows])

    parts = [slice(row, row + _PIXELS_IN_A_TASK) for row in range(0, len(given), _PIXELS_IN_A_TASK)]
    sums = np.sum(list(parallel_map(work, parts)), axis=0)
    return passed.reshape(len(top), *top.shape[2:], -1).transpose(0, 3, 1, 2), sums


def of_bottom(top_gradient: np.ndarray, weights: np.ndarray, pad: tuple[int, ...]) -> np.ndarray:
    """A convolution again, with the filters turned round and their two channel axes swapped."""
    filters = winograd.transform_filters(weights.swapaxes(0, 1), turned=True)
    no_bias = np.zeros(weights.shape[1], np.float32)
    return winograd.convolve(top_gradient, filters, no_bias, (2 - pad[0], 2 - pad[1]), (1, 1))


def of_filters(top_gradient: np.ndarray, bottom: np.ndarray, pad: tuple[int, ...]) -> np.ndarray:
    """K x C x 3 x 3: at each point, the product of gradient and input, summed over the tiles."""
    gradients, images = _channels_last(top_gradient), _channels_last(bottom)
    tiles = winograd._tiles(*gradients.shape[:3], 1, 1)
    count, depth = gradients.shape[3], images.shape[3]
    strides = [n + -n % NARROW for n in (count, depth)]
    stores = [buffers.empty(36, len(tiles) * stride + _LINE) for stride in strides]

    def transform(span: np.ndarray) -> None:
        _transform_both(gradients, images, tiles, span[0], span[-1] + 1, (*pad, 1, 1), *stores)

    spans = np.array_split(np.arange(len(tiles)), min(get_threads(), len(tiles)))
    list(parallel_map(transform, spans))
    outer, inner = (each[:, :-_LINE].reshape(36, len(tiles), -1) for each in stores)
    result = buffers.empty(count, depth, 9)

    def multiply(rows: slice) -> None:
        left = outer[..., :count][..., rows].swapaxes(1, 2)
        products = np.matmul(left, inner[..., :depth], out=buffers.empty(36, left.shape[1], depth))
        np.matmul(products.reshape(36, -1).T, _at_points(), out=result[rows].reshape(-1, 9))

    step = _FILTERS_IN_A_TASK
    list(parallel_map(multiply, [slice(row, row + step) for row in range(0, count, step)]))
    return result.reshape(count, depth, 3, 3)


@kernel
def _pass_above(given: np.ndarray, tops: np.ndarray, floor: float, out: np.ndarray) -> np.ndarray:
    sums = np.zeros(given.shape[1], np.float32)
    for pixel in range(len(given)):
        for c in range(len(sums)):
            out[pixel, c] = given[pixel, c] * np.float32(tops[pixel, c] > floor)
            sums[c] += out[pixel, c]
    return sums


def _spread(g0: Any, g1: Any, g2: Any, g3: Any) -> tuple[Any, ...]:
    """The gradient of four neighbouring outputs, at the six points: interpolation, transposed."""
    even_a, odd_a = g0 + _A * _A * g2, g1 + _A * _A * g3
    even_b, odd_b = g0 + _B * _B * g2, g1 + _B * _B * g3
    return (
        g0,
        even_a + _A * odd_a,
        even_a - _A * odd_a,
        even_b + _B * odd_b,
        even_b - _B * odd_b,
        g3,
    )


def _spread_tile(
    gradients: np.ndarray, tile: Any, scratch: np.ndarray, spread: np.ndarray, at: int
) -> None:
    n, y, left = tile
    for c in range(0, gradients.shape[3], NARROW):
        for j in range(4):
            column = _spread(
                _pixel(gradients, n, y, left + j, c),
                _pixel(gradients, n, y + 1, left + j, c),
                _pixel(gradients, n, y + 2, left + j, c),
                _pixel(gradients, n, y + 3, left + j, c),
            )
            for i in range(6):
                store(scratch, (4 * i + j) * NARROW, column[i])
        for i in range(6):
            row = _spread(
                load(scratch, (4 * i) * NARROW, NARROW),
                load(scratch, (4 * i + 1) * NARROW, NARROW),
                load(scratch, (4 * i + 2) * NARROW, NARROW),
                load(scratch, (4 * i + 3) * NARROW, NARROW),
            )
            for j in range(6):
                store(spread, (6 * i + j) * spread.shape[1] + at + c, row[j])


@kernel
def _transform_both(
    gradients: np.ndarray,
    images: np.ndarray,
    tiles: np.ndarray,
    first: int,
    last: int,
    grid: tuple[int, int, int, int],
    spread: np.ndarray,
    inputs: np.ndarray,
) -> None:
    scratch = np.empty(36 * NARROW, np.float32)
    count, depth = gradients.shape[3], images.shape[3]
    for t in range(first, last):
        tile = tiles[t, 0], tiles[t, 1], tiles[t, 2]
        _spread_tile(gradients, tile, scratch, spread, t * (count + -count % NARROW))
        _transform_tile(images, tile, grid, scratch, inputs, t * (depth + -depth % NARROW))
