"""Reads images as the detectors take them: uint8, RGB or grey."""

from pathlib import Path

import numpy as np

from msped_core.errors import InputError
from msped_core.images import read_image

Limits = tuple[float, float]


def read_pair(
    visible: Path, thermal: Path | None = None, thermal_range: Limits | None = None
) -> tuple[np.ndarray, np.ndarray | None]:
    """A colour image and its thermal image, if there is one.

    With no thermal file, a fourth channel that is not uniform is the thermal image, as in the
    Tokyo data set. `thermal_range` gives the stored values that become 0 and 255; a thermal image
    of more than 8 bits needs it.
    """
    color = read_image(visible)
    if color.dtype != np.uint8:
        raise InputError(f"{visible} has {color.dtype} pixels. Save it with 8 bits per channel.")
    heat = None
    if color.shape[2:] == (4,):
        color, fourth = color[..., :3], color[..., 3]
        heat = fourth if fourth.min() < fourth.max() else None
    if thermal is not None:
        heat = read_image(thermal)
        if heat.shape[2:] == (4,):
            heat = heat[..., 3] if heat[..., 3].min() < heat[..., 3].max() else heat[..., :3]
    if heat is None:
        return color, None
    if heat.shape[:2] != color.shape[:2]:
        raise InputError(
            f"{visible} is {color.shape[1]}x{color.shape[0]} but {thermal} is "
            f"{heat.shape[1]}x{heat.shape[0]}. A pair must be aligned and of one size."
        )
    return color, _eight_bits(heat, thermal_range, thermal or visible)


def _eight_bits(image: np.ndarray, limits: Limits | None, path: Path) -> np.ndarray:
    if limits is None:
        if image.dtype == np.uint8:
            return image
        low, high = image.min(), image.max()
        raise InputError(
            f"{path} has {image.dtype} pixels from {low:g} to {high:g}. Say which values become 0 "
            f"and 255, for instance with --thermal-range {low:g} {high:g}."
        )
    low, high = limits
    if not low < high:
        raise InputError(f"The thermal range must rise, unlike {low:g} to {high:g}.")
    scaled = (image.astype(np.float64) - low) * (255 / (high - low)) + 0.5
    return np.nan_to_num(scaled).clip(0, 255).astype(np.uint8)
