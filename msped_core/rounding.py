"""MATLAB's rounding, which `round` and `np.round` are not."""

import numpy as np
from numpy.typing import ArrayLike


def round_half_away(values: ArrayLike) -> np.ndarray:
    """Round to whole numbers, halves away from zero: 0.5 gives 1 and -2.5 gives -3."""
    fraction, whole = np.modf(np.asarray(values, dtype=np.float64))
    return whole + np.trunc(2 * fraction)


def round_to_multiple(values: ArrayLike, step: int) -> np.ndarray:
    """The nearest multiples of `step`, as integers."""
    return round_half_away(np.divide(values, step)).astype(np.int64) * step
