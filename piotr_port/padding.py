"""Borders around an image: the toolbox's ``imPad``."""

from functools import lru_cache
from typing import Any

import numpy as np

from msped_core.errors import InputError, check_choice
from msped_core.kernels import kernel
from piotr_port.planes import to_image, to_planes

Fill = str | float
_NUMPY_MODES: dict[str, Any] = {"replicate": "edge", "symmetric": "symmetric", "circular": "wrap"}


def pad(image: np.ndarray, amount: int | tuple[int, ...], fill: Fill = 0) -> np.ndarray:
    """Add a border: one amount, (vertical, horizontal) or (top, bottom, left, right).

    `fill` is a number, ``replicate``, ``symmetric`` or ``circular``.
    """
    amounts = np.ravel(amount)
    if len(amounts) not in (1, 2, 4) or amounts.dtype.kind not in "iu" or amounts.min() < 0:
        raise InputError(f"Padding takes 1, 2 or 4 whole numbers from 0 up, not {amount}.")
    top, bottom, left, right = amounts.repeat(4 // len(amounts)).tolist()
    planes = to_planes(image, image.dtype)
    depth, width, height = planes.shape
    padded = np.empty((depth, left + width + right, top + height + bottom), planes.dtype)
    padded[:, left : left + width, top : top + height] = planes
    fill_border(padded, (top, bottom, left, right), fill)
    return to_image(padded, like=image)


def check_fill(fill: Fill) -> None:
    """Refuse a `fill` that `pad` does not know."""
    if isinstance(fill, str):
        check_choice("padding", fill, _NUMPY_MODES)
    elif not abs(fill) < 1e38:
        raise InputError(f"Padding needs a finite number, not {fill}.")


def fill_border(planes: np.ndarray, border: tuple[int, int, int, int], fill: Fill) -> None:
    """Overwrite the outer (top, bottom, left, right) pixels of `planes`, as `pad` fills them."""
    check_fill(fill)
    top, bottom, left, right = border
    _, width, height = planes.shape
    if isinstance(fill, str):
        columns = left + source_indices(width - left - right, left, right, fill)
        rows = top + source_indices(height - top - bottom, top, bottom, fill)
        _copy_border(planes, columns, rows, top, bottom)
    else:
        _set_border(planes, border, planes.dtype.type(fill))


@lru_cache(maxsize=1024)
def source_indices(length: int, before: int, after: int, fill: str) -> np.ndarray:
    """For each place on a padded axis, the place on the original axis that it repeats."""
    return np.pad(np.arange(length, dtype=np.uint32), (before, after), _NUMPY_MODES[fill])


@kernel
def _copy_border(
    planes: np.ndarray, columns: np.ndarray, rows: np.ndarray, top: int, bottom: int
) -> None:
    depth, width, height = planes.shape
    for c in range(depth):
        for x in range(width):
            for y in range(height if columns[x] != x else top):
                planes[c, x, y] = planes[c, columns[x], rows[y]]
            for y in range(height - bottom, height):
                planes[c, x, y] = planes[c, columns[x], rows[y]]


@kernel
def _set_border(planes: np.ndarray, border: tuple[int, int, int, int], value: float) -> None:
    top, bottom, left, right = border
    depth, width, height = planes.shape
    for c in range(depth):
        for x in range(width):
            for y in range(top if left <= x < width - right else height):
                planes[c, x, y] = value
            for y in range(height - bottom, height):
                planes[c, x, y] = value
