"""Thermal images of more than 8 bits, and the range of their values that becomes 0 to 255."""

import math
from collections.abc import Iterable

import numpy as np

from msped_core.errors import InputError

Limits = tuple[float, float]
_OUTLIERS = 0.01  # The percentage of pixels at either end that a fitted range leaves out.


def eight_bits(image: np.ndarray, thermal_range: Limits) -> np.ndarray:
    """Scale a thermal image linearly, so that the ends of `thermal_range` become 0 and 255.

    >>> eight_bits(np.uint16([0, 7000, 8000, 9000, 16383]), (7000, 9000)).tolist()
    [0, 0, 128, 255, 255]
    """
    low, high = checked_range(thermal_range)
    if image.dtype in (np.uint8, np.uint16) and image.size > 2**16:  # A table is then less work.
        return eight_bits(np.arange(2**16, dtype=image.dtype), thermal_range).take(image)
    with np.errstate(all="ignore"):
        scaled = (image.astype(np.float64) - low) * (255 / (high - low)) + 0.5
    return np.nan_to_num(scaled).clip(0, 255).astype(np.uint8)


def checked_range(thermal_range: Limits) -> Limits:
    """The range as two floats, if it is one."""
    limits = np.ravel(thermal_range)
    is_pair = limits.shape == (2,) and limits.dtype.kind in "iuf" and np.isfinite(limits).all()
    if not (is_pair and limits[0] < limits[1]):
        raise InputError(f"The thermal range must be two numbers that rise, not {thermal_range}.")
    return float(limits[0]), float(limits[1])


def fit_range(images: Iterable[np.ndarray]) -> Limits:
    """Round numbers between which nearly all values lie. Dead pixels and columns do not count."""
    import cv2

    with np.errstate(all="ignore"):
        cleaned = [cv2.medianBlur(image.astype(np.float32), 3).ravel()[::7] for image in images]
    values = np.concatenate(cleaned)
    values = values[np.isfinite(values)].astype(np.float64)
    low, high = np.percentile(values, [_OUTLIERS, 100 - _OUTLIERS]) if len(values) else (0, 0)
    high = high if high > low else low + max(abs(low) / 100, 1)
    step = 10.0 ** math.floor(math.log10(high - low) - 1)
    return math.floor(low / step) * step, math.ceil(high / step) * step


def missing_range(source: object, images: list[np.ndarray]) -> InputError:
    """The error that asks for a range, and proposes one for `images`. The first is `source`."""
    low, high = fit_range(images)
    return InputError(
        f"{source} has {images[0].dtype} pixels. Say which values become 0 and 255. "
        f"--thermal-range {low:g} {high:g} holds nearly all of them."
    )


def misfit(thermal_range: Limits, images: list[np.ndarray]) -> str | None:
    """A warning if the range cuts off most of what `images` show, or leaves them few levels."""
    (low, high), (start, end) = checked_range(thermal_range), fit_range(images)
    shared = min(high, end) - max(low, start)
    if shared >= (end - start) / 2 and shared >= (high - low) / 4:
        return None
    return (
        f"The thermal range is {low:g} to {high:g}, but nearly all values lie between {start:g} "
        f"and {end:g}. Check --thermal-range."
    )
