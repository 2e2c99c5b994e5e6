"""3 x 3 convolution with a quarter of the multiplications: F(4 x 4, 3 x 3) of Lavin and Gray 2016.

A tile of 6 x 6 inputs and each filter are evaluated, as polynomials, at 6 x 6 points. There the
convolution is 36 matrix products over the channels, from which 4 x 4 outputs are interpolated.
Arrays are stored with their channels last, so that all three steps work on whole vectors.
"""

import math
from functools import cache, lru_cache
from typing import Any

import numpy as np

from caffe_port import buffers
from msped_core.kernels import kernel
from msped_core.simd import NARROW, WIDE, load, maximum, prefetch, store, zeros
from msped_core.threads import get_threads, parallel_map

# The points are 0, +-A, +-B and infinity. These lose far fewer digits than the usual 1 and 2.
_A, _B = 0.625, 1.5
_ROWS = 6  # The tiles in one pass of the matrix product.
_LINE = 16  # Floats in a cache line. One is left between points, or they would share a cache set.


@cache
def _at_points() -> np.ndarray:
    """The 36 x 9 matrix that evaluates a filter."""
    points = np.array([0, _A, -_A, _B, -_B])
    spreads = (points[:, None] - points + np.eye(5)).prod(axis=1)
    evaluate = np.vstack([points[:, None] ** np.arange(3) / spreads[:, None], [0, 0, 1]])
    return np.kron(evaluate, evaluate).astype(np.float32)


def transform_filters(weights: np.ndarray, turned: bool = False) -> np.ndarray:
    """K x C x 3 x 3 filters, perhaps `turned` by 180 degrees, at the 36 points.

    They come in panels: K/WIDE x 36 x C x WIDE.
    """
    count, depth = weights.shape[:2]
    taps = weights.reshape(count, depth, 9)
    if count % WIDE:
        taps = np.pad(taps, [(0, -count % WIDE), (0, 0), (0, 0)])
    evaluate = _at_points()[:, ::-1].copy() if turned else _at_points()
    filters = buffers.empty(len(taps) // WIDE, 36, depth * WIDE)

    def fill(panels: np.ndarray) -> None:
        for panel in panels:
            own = taps[panel * WIDE : (panel + 1) * WIDE].T.reshape(9, -1)
            np.matmul(evaluate, own, out=filters[panel])

    list(parallel_map(fill, np.array_split(np.arange(len(filters)), get_threads())))
    return filters.reshape(-1, 36, depth, WIDE)


def convolve(
    bottom: np.ndarray,
    filters: np.ndarray,
    bias: np.ndarray,
    pad: tuple[int, ...],
    dilation: tuple[int, ...],
    relu: bool = False,
    pool: bool = False,
) -> np.ndarray:
    """Convolve N x C x H x W at stride 1. The result has that form too, over channels-last memory.

    `relu` and `pool`, a 2 x 2 maximum at stride 2, are applied before anything is written. A
    dilated convolution is a plain one on each of the interleaved grids; it cannot `pool`.
    """
    images = _channels_last(bottom)
    batch, *size, depth = images.shape
    height, width = (n + 2 * (p - d) for n, p, d in zip(size, pad, dilation, strict=True))
    tiles = _tiles(batch, height, width, *dilation)
    stored = ((height + 1) // 2, (width + 1) // 2) if pool else (height, width)
    top = buffers.empty(batch, *stored, len(bias) + -len(bias) % NARROW)
    biases = np.pad(bias, (0, -len(bias) % WIDE))
    floor = np.float32(0 if relu else -np.inf)
    block, tasks = _share_out(len(tiles), len(filters), depth)

    def work(task: tuple[slice, range]) -> None:
        own_tiles, panels = tiles[task[0]], task[1]
        inputs = buffers.empty(36, block * (depth + -depth % NARROW) + _LINE)
        products = buffers.empty(36, block * WIDE + _LINE)
        _convolve_tiles(
            *(images, own_tiles, block, (*pad, *dilation), inputs),
            *(filters, panels.start, panels.stop, products),
            *(biases, floor, pool, (height, width), top),
        )

    list(parallel_map(work, tasks))
    return top[..., : len(bias)].transpose(0, 3, 1, 2)


def _channels_last(blob: np.ndarray) -> np.ndarray:
    images = blob.transpose(0, 2, 3, 1)
    if images.shape[3] % NARROW or not images.flags.c_contiguous:
        images, strided = buffers.empty(*images.shape), images
        images[...] = strided  # The last vector may read into the slack.
    return images


@lru_cache(maxsize=64)
def _tiles(batch: int, height: int, width: int, step_y: int, step_x: int) -> np.ndarray:
    """The image, row and column of each tile's first output."""
    rows, columns = (
        np.flatnonzero(np.arange(length) % (4 * step) < step)
        for length, step in ((height, step_y), (width, step_x))
    )
    return np.stack(np.meshgrid(range(batch), rows, columns, indexing="ij"), -1).reshape(-1, 3)


def _share_out(n_tiles: int, n_panels: int, depth: int) -> tuple[int, list[tuple[slice, range]]]:
    """The tiles in a block, and the tiles and panels of each task.

    Each block reads all filters, so more filters want larger blocks; with few, small blocks stay
    in the cache. If there are too few blocks, threads share the panels.
    """
    threads = get_threads()
    wanted = 96 if n_panels * WIDE * depth > 256 * 256 else 36
    n_blocks = math.ceil(n_tiles / wanted)
    if n_blocks >= threads:
        n_blocks += -n_blocks % threads
    block = _ROWS * math.ceil(n_tiles / n_blocks / _ROWS)
    span = block * math.ceil(n_blocks / (8 * threads))
    step = math.ceil(n_panels / max(threads // n_blocks, 1))
    return block, [
        (slice(tile, tile + span), range(panel, min(panel + step, n_panels)))
        for tile in range(0, n_tiles, span)
        for panel in range(0, n_panels, step)
    ]


def _evaluate(d0: Any, d1: Any, d2: Any, d3: Any, d4: Any, d5: Any) -> tuple[Any, ...]:
    """Six neighbouring inputs, at the six points."""
    a2, b2 = _A * _A, _B * _B
    even_a, odd_a = d4 - b2 * d2, d3 - b2 * d1
    even_b, odd_b = d4 - a2 * d2, d3 - a2 * d1
    return (
        d4 - (a2 + b2) * d2 + a2 * b2 * d0,
        even_a + _A * odd_a,
        even_a - _A * odd_a,
        even_b + _B * odd_b,
        even_b - _B * odd_b,
        d5 - (a2 + b2) * d3 + a2 * b2 * d1,
    )


def _interpolate(values: np.ndarray, at: int, stride: int) -> tuple[Any, ...]:
    """Four neighbouring outputs, from the products at the six points."""
    m1, m2 = load(values, at + stride, NARROW), load(values, at + 2 * stride, NARROW)
    m3, m4 = load(values, at + 3 * stride, NARROW), load(values, at + 4 * stride, NARROW)
    even_a, odd_a, even_b, odd_b = m1 + m2, m1 - m2, m3 + m4, m3 - m4
    return (
        load(values, at, NARROW) + even_a + even_b,
        _A * odd_a + _B * odd_b,
        _A * _A * even_a + _B * _B * even_b,
        load(values, at + 5 * stride, NARROW) + _A * _A * _A * odd_a + _B * _B * _B * odd_b,
    )


def _pixel(images: np.ndarray, n: int, y: int, x: int, channel: int) -> Any:
    _, height, width, depth = images.shape
    if 0 <= y < height and 0 <= x < width:
        return load(images, ((n * height + y) * width + x) * depth + channel, NARROW)
    return zeros(NARROW)


def _transform_tile(
    images: np.ndarray, tile: Any, grid: Any, scratch: np.ndarray, inputs: np.ndarray, at: int
) -> None:
    pad_y, pad_x, dy, dx = grid
    n, y, left = tile[0], tile[1] - pad_y, tile[2] - pad_x
    for c in range(0, images.shape[3], NARROW):
        for j in range(6):
            x = left + j * dx
            column = _evaluate(
                _pixel(images, n, y, x, c),
                _pixel(images, n, y + dy, x, c),
                _pixel(images, n, y + 2 * dy, x, c),
                _pixel(images, n, y + 3 * dy, x, c),
                _pixel(images, n, y + 4 * dy, x, c),
                _pixel(images, n, y + 5 * dy, x, c),
            )
            for i in range(6):
                store(scratch, (6 * i + j) * NARROW, column[i])
        for i in range(6):
            row = _evaluate(
                load(scratch, (6 * i) * NARROW, NARROW),
                load(scratch, (6 * i + 1) * NARROW, NARROW),
                load(scratch, (6 * i + 2) * NARROW, NARROW),
                load(scratch, (6 * i + 3) * NARROW, NARROW),
                load(scratch, (6 * i + 4) * NARROW, NARROW),
                load(scratch, (6 * i + 5) * NARROW, NARROW),
            )
            for j in range(6):
                store(inputs, (6 * i + j) * inputs.shape[1] + at + c, row[j])


def _multiply(
    inputs: np.ndarray, filters: np.ndarray, panel: int, count: int, products: np.ndarray
) -> None:
    """At each point, (count x C) times (C x WIDE). Six rows of sums stay in registers."""
    depth = filters.shape[2]
    stride = depth + -depth % NARROW
    for point in range(36):
        start = (panel * 36 + point) * depth * WIDE
        for first in range(0, count, _ROWS):
            s0 = s1 = s2 = s3 = s4 = s5 = zeros(WIDE)
            ahead = start + depth * WIDE + min(first // _ROWS, WIDE // _LINE - 1) * depth * _LINE
            for c in range(depth):
                prefetch(filters, ahead + c * _LINE)  # The next point's filters, a share each pass.
                weights, at = load(filters, start + c * WIDE, WIDE), first * stride + c
                s0 = s0 + weights * inputs[point, np.uint64(at)]
                s1 = s1 + weights * inputs[point, np.uint64(at + stride)]
                s2 = s2 + weights * inputs[point, np.uint64(at + 2 * stride)]
                s3 = s3 + weights * inputs[point, np.uint64(at + 3 * stride)]
                s4 = s4 + weights * inputs[point, np.uint64(at + 4 * stride)]
                s5 = s5 + weights * inputs[point, np.uint64(at + 5 * stride)]
            at = point * products.shape[1] + first * WIDE
            store(products, at, s0)
            store(products, at + WIDE, s1)
            store(products, at + 2 * WIDE, s2)
            store(products, at + 3 * WIDE, s3)
            store(products, at + 4 * WIDE, s4)
            store(products, at + 5 * WIDE, s5)


def _finish_tile(
    products: np.ndarray, at: int, bias: Any, floor: float, scratch: np.ndarray
) -> None:
    """Leave the 4 x 4 outputs of `NARROW` channels in the first columns of the 6 x 6 `scratch`."""
    stride = products.shape[1]
    for j in range(6):
        column = _interpolate(products, at + j * stride, 6 * stride)
        for i in range(4):
            store(scratch, (6 * i + j) * NARROW, column[i])
    for i in range(4):
        row = _interpolate(scratch, 6 * i * NARROW, NARROW)
        for j in range(4):
            store(scratch, (6 * i + j) * NARROW, maximum(row[j] + bias, floor))


def _write_tile(
    scratch: np.ndarray, tile: Any, grid: Any, size: Any, pool: bool, top: np.ndarray, channel: int
) -> None:
    _, rows, columns, depth = top.shape
    n, y, x, dy, dx = tile[0], tile[1], tile[2], grid[2], grid[3]
    if not pool:
        for i in range(4):
            for j in range(4):
                if y + i * dy < rows and x + j * dx < columns:
                    at = ((n * rows + y + i * dy) * columns + x + j * dx) * depth + channel
                    store(top, at, load(scratch, (6 * i + j) * NARROW, NARROW))
        return
    for i in range(0, 4, 2):
        for j in range(0, 4, 2):
            if y + i < size[0] and x + j < size[1]:  # At an odd border a window is cut short.
                here = (6 * i + j) * NARROW
                below, right = (y + i + 1 < size[0]) * 6 * NARROW, (x + j + 1 < size[1]) * NARROW
                upper = maximum(load(scratch, here, NARROW), load(scratch, here + right, NARROW))
                here += below
                lower = maximum(load(scratch, here, NARROW), load(scratch, here + right, NARROW))
                at = ((n * rows + (y + i) // 2) * columns + (x + j) // 2) * depth + channel
                store(top, at, maximum(upper, lower))


@kernel
def _convolve_tiles(
    images: np.ndarray,
    tiles: np.ndarray,
    block: int,
    grid: tuple[int, int, int, int],
    inputs: np.ndarray,
    filters: np.ndarray,
    first_panel: int,
    last_panel: int,
    products: np.ndarray,
    biases: np.ndarray,
    floor: float,
    pool: bool,
    size: tuple[int, int],
    top: np.ndarray,
) -> None:
    scratch = np.empty(36 * NARROW, np.float32)
    stride = images.shape[3] + -images.shape[3] % NARROW
    for start in range(0, len(tiles), block):
        count = min(block, len(tiles) - start)
        for t in range(count + -count % _ROWS):  # The last tile repeats to fill a pass.
            k = start + min(t, count - 1)
            tile = tiles[k, 0], tiles[k, 1], tiles[k, 2]
            _transform_tile(images, tile, grid, scratch, inputs, t * stride)
        for panel in range(first_panel, last_panel):
            _multiply(inputs, filters, panel, count, products)
            for t in range(count):
                tile = tiles[start + t, 0], tiles[start + t, 1], tiles[start + t, 2]
                for lane in range(0, min(WIDE, top.shape[3] - panel * WIDE), NARROW):
                    channel = panel * WIDE + lane
                    bias = load(biases, channel, NARROW)
                    _finish_tile(products, t * WIDE + lane, bias, floor, scratch)
                    _write_tile(scratch, tile, grid, size, pool, top, channel)
