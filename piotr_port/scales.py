"""The scales of a pyramid."""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from msped_core.rounding import round_to_multiple

_CANDIDATES = np.linspace(0, 1, 101)


class Scale(NamedTuple):
    """One level's nominal `factor`, and the (height, width) in pixels that it is resized to."""

    factor: float
    size: tuple[int, int]


@lru_cache(maxsize=64)
def pyramid_scales(
    size: tuple[int, int], min_ds: tuple[float, float], n_per_oct: int, n_oct_up: float, shrink: int
) -> tuple[Scale, ...]:
    """From `n_oct_up` octaves above the image's `size` down to `min_ds`, largest first.

    Each scale is nudged, by at most a quarter of a cell on the short side, to where both sides
    come closest to a whole number of cells. Scales that then coincide are merged.
    """
    octaves = n_oct_up + math.log2(min(size[0] / min_ds[0], size[1] / min_ds[1]))
    short = min(size)
    scales: list[Scale] = []
    for index in range(math.floor(n_per_oct * octaves + 1)):
        rounded = round_to_multiple(short * 2 ** (n_oct_up - index / n_per_oct), shrink)
        low, high = (rounded - shrink / 4) / short, (rounded + shrink / 4) / short
        factors = _CANDIDATES * (high - low) + low
        sides = factors[:, None] * size
        whole = round_to_multiple(sides, shrink)
        best = np.abs(sides - whole).max(axis=1).argmin()
        if not scales or factors[best] != scales[-1].factor:
            scales.append(Scale(float(factors[best]), tuple(whole[best].tolist())))
    return tuple(scales)
