"""Makes a pair as the detectors take it: uint8, with colour as RGB or grey."""

import numpy as np

from msped_core.errors import InputError
from msped_core.files import StrPath
from msped_eval.datasets.pictures import ImageFile, Picture, Size
from msped_eval.datasets.tree import File

Limits = tuple[float, float]
Pair = tuple[np.ndarray, np.ndarray | None]


def read_pair(
    visible: StrPath, thermal: StrPath | None = None, thermal_range: Limits | None = None
) -> Pair:
    """A colour image and its thermal image, if there is one.

    With no thermal file, a fourth channel that is not uniform is the thermal image, as in the
    Tokyo data set. `thermal_range` gives the stored values that become 0 and 255; a thermal image
    of more than 8 bits needs it.
    """
    first, second = (ImageFile(File(str(path))) if path else None for path in (visible, thermal))
    return combine(first, second, thermal_range)


def combine(visible: Picture | None, thermal: Picture | None, limits: Limits | None) -> Pair:
    """`read_pair`, from any source. A thermal image alone also stands for the colour one."""
    heat = None
    if thermal is not None:
        rest, fourth = _split(thermal.read())
        heat = _eight_bits(rest if fourth is None else fourth, limits, thermal)
    if visible is None:
        if heat is None:
            raise InputError("A frame needs at least one image.")
        return heat, heat
    color, fourth = _split(visible.read())
    if color.dtype != np.uint8:
        raise InputError(
            f"{visible} has {color.dtype} pixels. Save it with 8 bits per channel, or if it is "
            "thermal, put it in a folder called thermal."
        )
    if heat is None:
        return color, None if fourth is None else _eight_bits(fourth, limits, visible)
    check_sizes(visible, (color.shape[1], len(color)), thermal, (heat.shape[1], len(heat)))
    return color, heat


def check_sizes(visible: object, first: Size, thermal: object, second: Size) -> None:
    """Refuse a pair of two sizes."""
    if first != second:
        raise InputError(
            f"{visible} is {first[0]}x{first[1]} but {thermal} is {second[0]}x{second[1]}. "
            "A pair must be aligned and of one size."
        )


def _split(image: np.ndarray) -> Pair:
    """The colours, and the fourth channel unless it is only a uniform alpha."""
    if image.shape[2:] != (4,):
        return image, None
    fourth = image[..., 3]
    return image[..., :3], fourth if fourth.min() < fourth.max() else None


def _eight_bits(image: np.ndarray, limits: Limits | None, source: object) -> np.ndarray:
    if limits is None:
        if image.dtype == np.uint8:
            return image
        low, high = image.min(), image.max()
        raise InputError(
            f"{source} has {image.dtype} pixels from {low:g} to {high:g}. Say which values become "
            f"0 and 255, for instance with --thermal-range {low:g} {high:g}."
        )
    low, high = limits
    if not low < high:
        raise InputError(f"The thermal range must rise, unlike {low:g} to {high:g}.")
    scaled = (image.astype(np.float64) - low) * (255 / (high - low)) + 0.5
    return np.nan_to_num(scaled).clip(0, 255).astype(np.uint8)
