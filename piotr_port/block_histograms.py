"""Block-normalised histograms: Dalal and Triggs's HOG, and Felzenszwalb's variant of it."""

import numpy as np
from numpy import float32 as f32

from msped_core.kernels import kernel
from piotr_port.histograms import gradient_histogram
from piotr_port.planes import to_planes

_TEXTURE_WEIGHT = f32(0.2357)  # 1 / sqrt(18), whatever the number of bins.


def hog(
    magnitude: np.ndarray,
    angle: np.ndarray,
    bin_size: int = 8,
    n_orients: int = 9,
    soft_bin: int = 1,
    clip: float = 0.2,
    full: bool = False,
) -> np.ndarray:
    """`gradient_histogram`, normalised four times over and cut off at `clip`: 4 n channels.

    A cell is divided by the L2 norm of each block of 2 x 2 cells that it is part of: the block to
    its lower right, upper right, lower left and upper left, in that order. At the border the
    nearest whole block stands in.
    """
    cells = gradient_histogram(magnitude, angle, bin_size, n_orients, soft_bin, full)
    planes = to_planes(cells, smallest=2)
    scales = _block_scales(np.einsum("kxy,kxy->xy", planes, planes), bin_size)
    blocks = scales[1:, 1:], scales[1:, :-1], scales[:-1, 1:], scales[:-1, :-1]
    return np.concatenate([np.minimum(planes * block, f32(clip)) for block in blocks]).T


def fhog(
    magnitude: np.ndarray,
    angle: np.ndarray,
    bin_size: int = 8,
    n_orients: int = 9,
    soft_bin: int = -1,
    clip: float = 0.2,
) -> np.ndarray:
    """Felzenszwalb's features, from angles that cover the full circle: 3 n + 5 channels.

    The first 2 n tell opposite directions apart and the next n do not; each is half the sum of its
    four normalisations in `hog`. Four texture channels sum over directions instead. The last
    channel is always zero.
    """
    cells = gradient_histogram(magnitude, angle, bin_size, 2 * n_orients, soft_bin, full=True)
    planes = to_planes(cells, smallest=2)
    features = np.empty((3 * n_orients + 5, *planes.shape[1:]), f32)
    _fhog(planes, _block_scales(_undirected_energy(planes), bin_size), f32(clip), features)
    return features.T


def _block_scales(energy: np.ndarray, bin_size: int) -> np.ndarray:
    """One over the norm of the block around each corner of the grid of cells."""
    blocks = energy[:-1, :-1] + energy[:-1, 1:] + energy[1:, :-1] + energy[1:, 1:]
    return np.pad(1 / np.sqrt(blocks + f32(1e-4 / 4 / bin_size**4)), 1, "edge")


@kernel
def _undirected_energy(planes: np.ndarray) -> np.ndarray:
    half, width, height = len(planes) // 2, planes.shape[1], planes.shape[2]
    energy = np.zeros((width, height), f32)
    for k in range(half):
        for x in range(width):
            for y in range(height):
                both = planes[k, x, y] + planes[half + k, x, y]
                energy[x, y] += both * both
    return energy


def _normalised(
    value: float, scales: np.ndarray, x: int, y: int, clip: float
) -> tuple[float, float, float, float]:
    return (
        min(value * scales[x + 1, y + 1], clip),
        min(value * scales[x + 1, y], clip),
        min(value * scales[x, y + 1], clip),
        min(value * scales[x, y], clip),
    )


@kernel(fused=True)
def _fhog(planes: np.ndarray, scales: np.ndarray, clip: float, features: np.ndarray) -> None:
    directed, width, height = planes.shape
    half = directed // 2
    texture = np.empty((5, height), f32)
    for x in range(width):
        texture[:] = 0
        for k in range(directed):
            for y in range(height):
                a, b, c, d = _normalised(planes[k, x, y], scales, x, y, clip)
                features[k, x, y] = (a + b + c + d) * f32(0.5)
                texture[0, y] += a
                texture[1, y] += b
                texture[2, y] += c
                texture[3, y] += d
        for k in range(half):
            for y in range(height):
                both = planes[k, x, y] + planes[half + k, x, y]
                a, b, c, d = _normalised(both, scales, x, y, clip)
                features[directed + k, x, y] = (a + b + c + d) * f32(0.5)
        for k in range(5):
            for y in range(height):
                features[directed + half + k, x, y] = texture[k, y] * _TEXTURE_WEIGHT
