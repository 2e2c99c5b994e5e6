"""Boxes are rows of ``x, y, w, h`` in float64, perhaps with a score as fifth column.

A box covers the interval from x to x + w. There is no "+1" in any width or area.
"""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from msped_core.errors import InputError

UNION, FIRST, SMALLER = range(3)
_MANY = 2000
_TINY = float(np.finfo(np.float64).tiny)


def as_boxes(values: ArrayLike, columns: tuple[int, ...], what: str = "Boxes") -> np.ndarray:
    """A finite float64 array with one of the given numbers of columns. Empty input keeps one."""
    expected = " or ".join(f"(N, {count})" for count in columns)
    try:
        boxes = np.asarray(values, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"{what} must be numbers of shape {expected}: {error}") from None
    if boxes.size == 0 and not (boxes.ndim == 2 and boxes.shape[1] in columns):
        return np.empty((0, columns[0]))
    if boxes.ndim != 2 or boxes.shape[1] not in columns:
        raise InputError(f"{what} must have shape {expected}, not {boxes.shape}.")
    if not np.isfinite(boxes).all():
        row = np.flatnonzero(~np.isfinite(boxes).all(axis=1))[0]
        raise InputError(f"{what} must be finite, but row {row + 1} is {boxes[row].tolist()}.")
    return boxes


def overlap(first: Any, second: Any, over: int = UNION) -> Any:
    """The shared area, divided by that of the `UNION`, the `FIRST` box or the `SMALLER` box.

    Each argument unpacks to x, y, w, h along its first axis: one box, or `boxes.T` for many.
    Sides broadcast, so ``overlap(a.T[:, :, None], b.T)`` compares all pairs. A box whose width
    or height is not positive overlaps nothing. Kernels call this same function.
    """
    right = np.minimum(first[0] + first[2], second[0] + second[2])
    bottom = np.minimum(first[1] + first[3], second[1] + second[3])
    width = np.maximum(right - np.maximum(first[0], second[0]), 0.0)
    height = np.maximum(bottom - np.maximum(first[1], second[1]), 0.0)
    shared, area, other_area = width * height, first[2] * first[3], second[2] * second[3]
    if over == UNION:
        area = (area + other_area) - shared
    elif over == SMALLER:
        area = np.minimum(area, other_area)
    return shared / np.maximum(area, _TINY)


def largest_overlap(boxes: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """Each box's largest overlap with rows of ``x, y, w, h, ignore``.

    With an ignore region, that is the share of the box inside it.
    """
    pairs = boxes.T[:, :, None], truth.T
    overlaps = np.where(truth[:, 4] == 0, overlap(*pairs), overlap(*pairs, FIRST))
    return overlaps.max(axis=1, initial=0)


def best_first(scores: np.ndarray) -> np.ndarray:
    """The order of falling score. Equal scores keep their order, as with MATLAB's ``sort``."""
    if len(scores) < _MANY:
        return np.argsort(-scores, kind="stable")
    # NumPy's unstable sorts are several times as fast, even if a second one must settle the ties.
    order = np.argsort(-scores)
    ranked = scores[order]
    if (is_new := ranked[1:] != ranked[:-1]).all():
        return order
    return np.sort(np.append(0, is_new.cumsum()) << 32 | order) & (2**32 - 1)


def with_aspect_ratio(boxes: np.ndarray, ratio: float) -> np.ndarray:
    """Boxes of the same height and centre whose width is `ratio` times their height."""
    reshaped = boxes.copy()
    growth = boxes[:, 3] * ratio - boxes[:, 2]
    reshaped[:, 0] -= growth / 2
    reshaped[:, 2] += growth  # As the toolbox does it: `ratio * h` can differ in the last bit.
    return reshaped


def scaled(boxes: np.ndarray, height: float, width: float) -> np.ndarray:
    """Boxes with the same centre whose sides are multiplied by `height` and `width`."""
    resized = boxes.copy()
    growth = boxes[:, 2:4] * (width - 1, height - 1)
    resized[:, :2] -= growth / 2
    resized[:, 2:4] += growth
    return resized


def from_corners(corners: np.ndarray) -> np.ndarray:
    """Rows of 0-based ``x1, y1, x2, y2`` as 1-based ``x, y, w, h``. Further columns are kept."""
    return np.hstack([corners[:, :2] + 1, corners[:, 2:4] - corners[:, :2], corners[:, 4:]])


def to_corners(boxes: np.ndarray) -> np.ndarray:
    """The inverse of `from_corners`."""
    return np.hstack([boxes[:, :2] - 1, boxes[:, :2] - 1 + boxes[:, 2:4], boxes[:, 4:]])
