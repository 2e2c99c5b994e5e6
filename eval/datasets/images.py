"""Makes a pair as the detectors take it: uint8, of one size, with colour as RGB or grey."""

import hashlib

import numpy as np

from msped_core.errors import InputError
from msped_core.files import StrPath
from msped_eval.datasets.packed import File
from msped_eval.datasets.pictures import ImageFile, Picture, Size
from msped_eval.datasets.thermal_range import Limits, eight_bits, missing_range

Pair = tuple[np.ndarray, np.ndarray | None]


def read_pair(
    visible: StrPath,
    thermal: StrPath | None = None,
    thermal_range: Limits | None = None,
    resize_thermal: bool = False,
) -> Pair:
    """A colour image and its thermal image, if there is one.

    With no thermal file, a fourth channel that is not uniform is the thermal image, as in the
    Tokyo data set. `thermal_range` gives the stored values that become 0 and 255; a thermal image
    of more than 8 bits needs it. `resize_thermal` gives it the size of the colour image.
    """
    first, second = (ImageFile(File(str(path))) if path else None for path in (visible, thermal))
    return combine(first, second, thermal_range, resize_thermal)


def combine(
    visible: Picture | None, thermal: Picture | None, limits: Limits | None, resize: bool
) -> Pair:
    """`read_pair`, from any source. A thermal image alone also stands for the colour one."""
    heat = None if thermal is None else _scaled(stored_thermal(thermal), limits, thermal)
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
        return color, None if fourth is None else _scaled(fourth, limits, visible)
    if resize:
        heat = _resized(heat, _size(color))
    check_sizes(visible, _size(color), thermal, _size(heat))
    return color, heat


def stored_thermal(picture: Picture) -> np.ndarray:
    """The values of a thermal image, before any scaling."""
    rest, fourth = _split(picture.read())
    return rest if fourth is None else fourth


def pixel_digest(visible: np.ndarray, thermal: np.ndarray | None) -> str:
    """A hash of the shapes and pixels of a pair."""
    digest = hashlib.sha256()
    for image in (visible,) if thermal is None else (visible, thermal):
        digest.update(str(image.shape).encode())
        digest.update(np.ascontiguousarray(image).data)
    return digest.hexdigest()


def check_sizes(visible: object, first: Size, thermal: object, second: Size) -> None:
    """Refuse a pair of two sizes."""
    if first != second:
        raise InputError(
            f"{visible} is {first[0]}x{first[1]} but {thermal} is {second[0]}x{second[1]}. "
            "If both show the very same view, add --resize-thermal. Otherwise align them first."
        )


def _size(image: np.ndarray) -> Size:
    return image.shape[1], image.shape[0]


def _split(image: np.ndarray) -> Pair:
    """The colours, and the fourth channel unless it is only a uniform alpha."""
    if image.shape[2:] != (4,):
        return image, None
    fourth = image[..., 3]
    return image[..., :3], fourth if fourth.min() < fourth.max() else None


def _scaled(image: np.ndarray, limits: Limits | None, source: object) -> np.ndarray:
    if limits is None and image.dtype != np.uint8:
        raise missing_range(source, [image])
    return image if limits is None else eight_bits(image, limits)


def _resized(image: np.ndarray, size: Size) -> np.ndarray:
    import cv2

    shrinks = size[0] < image.shape[1]
    return cv2.resize(image, size, interpolation=cv2.INTER_AREA if shrinks else cv2.INTER_LINEAR)
